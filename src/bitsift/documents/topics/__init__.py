"""Topic models by non-negative matrix factorization."""
