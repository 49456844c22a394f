"""Sequential Monte Carlo in the unit cube."""
