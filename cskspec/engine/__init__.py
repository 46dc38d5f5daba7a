"""The model and the one runner that makes every forward pass."""
