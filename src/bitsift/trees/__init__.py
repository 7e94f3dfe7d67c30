"""Mutual information between the node labels and the root label of trees, by level."""
