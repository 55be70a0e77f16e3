"""Files to `Paper`s to examples to batches."""
