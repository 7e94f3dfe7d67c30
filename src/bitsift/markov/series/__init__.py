"""Input series: the time grid, variable selection and discretization."""
