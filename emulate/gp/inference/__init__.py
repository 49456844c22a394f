"""From a model and data to the log marginal likelihood and the posterior, exactly or approximately."""
