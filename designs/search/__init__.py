"""Improving a Latin hypercube: the criteria, good starting designs, and simulated annealing."""
