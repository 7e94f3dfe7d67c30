"""Encoding of texts and series as two-state chains."""
