"""Robust design: the nominal inputs that do best, and keep to the limits, when the real ones scatter."""
