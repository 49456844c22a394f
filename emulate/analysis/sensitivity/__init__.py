"""Which inputs matter: Sobol' indices, Shapley effects and main effects."""
