"""Training of the theme tree on a sample of the corpus, and its validation."""
