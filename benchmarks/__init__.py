"""Ours against PyTorch and the papers' recipes, on the same inputs."""
