"""Gaussian approximations to the posterior of a latent function, for likelihoods that are not Gaussian."""
