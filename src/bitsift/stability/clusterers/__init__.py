"""Built-in clusterers, and adapters for scikit-learn estimators."""
