"""The training loop, and one file of pure steps per objective."""
