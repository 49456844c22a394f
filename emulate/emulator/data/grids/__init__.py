"""Curves that each run gave at places of its own, such as adaptive time steps, put on one grid."""
