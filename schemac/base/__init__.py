"""The utilities that all other packages use: diagnostics, options, reading inputs, writing outputs, and digests."""
