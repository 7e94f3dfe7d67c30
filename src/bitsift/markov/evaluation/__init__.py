"""Out-of-sample evaluation of a fitted model."""
