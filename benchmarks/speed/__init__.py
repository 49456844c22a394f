"""Timings, which docs/performance.md reports."""
