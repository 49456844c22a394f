"""Choosing runs, and reading them."""
