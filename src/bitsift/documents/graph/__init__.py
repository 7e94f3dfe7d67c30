"""Nearest-neighbour graphs of documents, their 2-D projection, and embedding prototypes."""
