"""Parsers of tree file formats."""
