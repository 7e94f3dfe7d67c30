"""Selection and testing of lagged links between series."""
