"""What the tests and the benchmarks share: the peers that judge schemac, and the tools that build its output."""
