"""What was fitted, told to the user in words, tables and plots."""
