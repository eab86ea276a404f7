"""Reads YAML files into the IR. Whether the entries fit together is checked later, by the passes.

Each target has a loader in this package, which takes a `Request` and returns the library with its context. A mistake in
one entry is added to the context's diagnostics and loading goes on, so that one run reports all mistakes.
"""
