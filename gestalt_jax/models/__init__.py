"""Flax modules and weight conversion: arrays in, arrays out."""
