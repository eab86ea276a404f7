"""What the tests and benchmarks share: the generators that schemac is compared with, and tools to build its output."""
