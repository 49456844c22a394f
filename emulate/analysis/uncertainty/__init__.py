"""Propagating the inputs' uncertainty to the outputs."""
