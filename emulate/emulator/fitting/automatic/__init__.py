"""The default fit: searching among model structures, weighting them, and sizing the error bars."""
