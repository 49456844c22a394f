"""Compiled evaluation of kernels for prediction, which needs their values but no gradients."""
