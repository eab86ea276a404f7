"""Type stubs for Python functions, Tensor's methods and `torch.ops`, which each target's `pyi` backend builds on."""
