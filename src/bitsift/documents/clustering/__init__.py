"""The document clustering pipeline, its model and its results."""
