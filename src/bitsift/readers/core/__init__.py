"""Input sources, decoding, limits and reading options."""
