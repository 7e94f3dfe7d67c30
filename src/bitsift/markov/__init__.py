"""Variable-memory Markov models of time series and symbol streams, and what drives what."""
