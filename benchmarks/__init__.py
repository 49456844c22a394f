"""Timings and slow statistical studies. Run each from the project's folder: python -m benchmarks.speed.everyday"""
