"""Classification of columns by name and values, shared by the readers and the analyses."""
