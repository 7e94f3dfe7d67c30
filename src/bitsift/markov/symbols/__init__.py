"""Variable-order Markov models of symbol sequences."""
