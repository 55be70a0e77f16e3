"""What a programme chair asks of a finished run: a ranking, a cut-off, and whom it would hurt."""
