"""The array work under kernels and inference: pairs of points, coincident points and Cholesky factors."""
