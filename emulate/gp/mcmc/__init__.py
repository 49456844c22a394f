"""Markov chain Monte Carlo over hyperparameters and function values."""
