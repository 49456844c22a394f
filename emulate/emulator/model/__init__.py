"""A fitted model conditioned on runs, and the predictions, draws and gradients that it gives."""
