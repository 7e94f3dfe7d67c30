"""Type inference: numbers, missing values, dates and the time column."""
