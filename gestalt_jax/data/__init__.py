"""From any source to `Paper`s, from papers to examples, and from examples to batches."""
