"""The formula of each part of a model, in NumPy, for one point that may be an `Expression`."""
