"""What a fit to gradients needs beyond one to values: its limits, and checks of the gradients against the values."""
