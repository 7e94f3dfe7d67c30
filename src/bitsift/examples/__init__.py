"""Built-in inputs that need no download."""
