"""From the curves that runs wrote to a table with a row for each run."""
