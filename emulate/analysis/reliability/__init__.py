"""The chance that limits on the outputs are broken, however small it is."""
