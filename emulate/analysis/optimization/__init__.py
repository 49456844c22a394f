"""Finding the best inputs, on the emulator alone or by Bayesian optimisation with a simulator."""
