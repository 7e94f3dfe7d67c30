"""The fitted Markov model: context trees, prediction and simulation."""
