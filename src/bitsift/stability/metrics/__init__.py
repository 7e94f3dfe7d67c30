"""Agreement metrics between partitions and between topic rankings."""
