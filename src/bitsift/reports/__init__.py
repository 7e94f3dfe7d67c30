"""Results to HTML, charts and CSV."""
