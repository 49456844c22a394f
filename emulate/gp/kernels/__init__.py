"""Kernels (covariance functions), each with the pullback that gives its gradients."""
