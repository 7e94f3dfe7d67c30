"""Sentence encoders: from texts to dense embeddings."""
