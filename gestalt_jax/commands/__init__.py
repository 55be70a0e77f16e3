"""One file per command: flags in, files and a printed summary out."""
