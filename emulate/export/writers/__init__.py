"""A writer for each format. None of them knows any of the mathematics."""
