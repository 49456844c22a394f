"""Fitting runs of several fidelities, one level after another."""
