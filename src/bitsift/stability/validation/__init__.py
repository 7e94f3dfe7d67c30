"""Validity indices and resampling measures at a fixed number of clusters."""
