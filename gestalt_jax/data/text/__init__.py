"""A paper's text as sentences, words, terms or an encoder's chunks."""
