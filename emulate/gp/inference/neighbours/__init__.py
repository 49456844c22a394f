"""Inference for many runs, from the runs that lie near each other."""
