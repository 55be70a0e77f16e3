"""The cache on disk: prepared papers, and the examples made from them."""
