"""Readers that convert files to the types of `bitsift.data`."""
