"""Term selection and counting: from texts to a count matrix."""
