"""The experiments that the scripts in launch/ run: one function each, of a `Study`."""
