"""Inputs that are tied to each other in the runs, or strongly correlated, and the search for them."""
