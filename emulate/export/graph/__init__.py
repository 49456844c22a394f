"""Expression graphs: NumPy formulas that are recorded instead of computed."""
