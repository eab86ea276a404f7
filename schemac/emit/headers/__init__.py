"""The headers that declare operators and their kernels, as far as PyTorch's tree and a library have them alike."""
