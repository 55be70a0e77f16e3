"""One file for each kind of model: how it preprocesses papers, is built, and explains itself."""
