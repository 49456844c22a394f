"""The Gaussian-process toolbox."""
