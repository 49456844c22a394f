"""Hyperparameters: their values, bounds and priors, and finding the most probable ones."""
