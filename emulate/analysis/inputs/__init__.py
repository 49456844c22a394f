"""The inputs of an analysis: their region and their distribution."""
