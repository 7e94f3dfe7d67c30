"""Information-bottleneck algorithms on count matrices."""
