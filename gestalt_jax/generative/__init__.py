"""The experiments with the two GANs, and the pictures made with them."""
