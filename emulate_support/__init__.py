"""What `designs` and `emulate` both stand on: the error for bad input, warnings, compiling and progress."""
