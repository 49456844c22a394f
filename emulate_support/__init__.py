"""What `designs` and `emulate` both stand on: the error for bad input, compiling, and progress bars."""
