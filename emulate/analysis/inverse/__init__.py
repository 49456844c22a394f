"""Finding inputs from measurements: history matching, calibration and approximate Bayesian computation."""
