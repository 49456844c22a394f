"""How observations relate to the function: Gaussian noise, links for counts and two classes, and several classes."""
