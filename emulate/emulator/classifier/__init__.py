"""The Gaussian process behind a classifier, and its picture."""
