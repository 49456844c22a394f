"""Bayesian calibration: a posterior distribution for the inputs, with a model discrepancy."""
