"""The headers that declare operators and their kernels: the parts that PyTorch's tree and a library have in common."""
