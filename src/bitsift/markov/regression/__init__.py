"""Least squares, basis functions and robust fitting."""
