"""The commands, grouped by task. Each is a function whose parameters are its arguments and options."""
