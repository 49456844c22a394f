"""The one error raised for bad input, here and in `emulate`."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names it and says what to do."""
