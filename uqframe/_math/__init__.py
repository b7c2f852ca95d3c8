"""Arithmetic on arrays of probabilities."""
