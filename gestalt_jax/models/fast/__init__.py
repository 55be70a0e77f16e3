"""Faster ways to compute what the plain modules define. Each has a test against its plain form."""
