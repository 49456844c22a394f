"""Joint distributions and draws: at given points, as functions, and of several outputs together."""
