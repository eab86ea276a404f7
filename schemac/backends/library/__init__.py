"""The backends of a user's library: its headers, loops, registration, Python package and stubs."""
