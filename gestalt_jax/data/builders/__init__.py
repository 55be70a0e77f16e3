"""TFDS builders. Each yields `Paper`s and nothing else."""
