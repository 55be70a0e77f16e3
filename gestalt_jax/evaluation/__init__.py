"""Metrics, significance, triage and leakage: NumPy in, numbers out."""
