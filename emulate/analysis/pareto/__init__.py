"""The designs that trade several goals against each other."""
