"""The PyTorch network architectures."""
