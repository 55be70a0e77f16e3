"""Predict a paper's fate from how it reads and how it looks."""
