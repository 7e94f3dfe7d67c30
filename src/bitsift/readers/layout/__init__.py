"""Detection of the header and the data rows in a grid of cells."""
