"""Benchmarks. Run each as a module from the repository's root, or all with `make bench`."""
