"""Deterministic components of a series: trend, seasonality, level shifts, treatments."""
