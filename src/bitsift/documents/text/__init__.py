"""Text preprocessing, tokenization and language data."""
