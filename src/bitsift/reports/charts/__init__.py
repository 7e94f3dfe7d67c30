"""Vega-Lite chart specifications."""
