"""What every other part stands on: diagnostics, reading inputs, writing outputs, and digests."""
