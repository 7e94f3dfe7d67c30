"""Names of themes: phrases from their documents, ranked by coverage and meaning."""
