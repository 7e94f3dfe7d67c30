"""Labelled trees as flat arrays, and conversion to them."""
