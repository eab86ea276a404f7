"""Reads YAML files into the IR. Nothing here judges how the parts fit together; the passes do.

Each target has a loader in this package, which takes a `Request` and returns the library with its context. A mistake in
one entry is left among the context's diagnostics, so that one run reports all mistakes.
"""
