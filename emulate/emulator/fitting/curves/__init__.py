"""Ways to fit a curve that its principal components would serve badly."""
