"""The backends of PyTorch's own tree, which together stand in for torchgen."""
