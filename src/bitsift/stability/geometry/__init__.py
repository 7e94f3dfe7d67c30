"""Projections, moments and separation of clusters in feature space."""
