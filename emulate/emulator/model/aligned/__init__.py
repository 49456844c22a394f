"""Predicting a curve whose features were aligned before its basis was found."""
