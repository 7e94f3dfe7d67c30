"""Sparse count matrices and top-k selection."""
