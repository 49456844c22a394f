"""Finding the features of curves, and moving each curve so that they coincide."""
