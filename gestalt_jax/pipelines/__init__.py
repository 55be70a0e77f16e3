"""Wiring of data, models and training for each kind of run, shared by the commands."""
