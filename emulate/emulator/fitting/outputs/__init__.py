"""Fitting several outputs together: links between them, and the bases, gaps and alignment of curves and fields."""
