"""Predicting one fidelity from the next cheaper one."""
