"""The one error raised for bad input, here and in `emulate`."""

from numbers import Integral


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names it and says what to do.

    Examples:
        >>> import designs
        >>> try:
        ...     designs.Range(2, 1)
        ... except designs.InputError as error:
        ...     print(error)
        the bounds are reversed: write (1, 2), the lower one first
    """


def whole_number(value: object, name: str, least: int = 1) -> int:
    """`value` as an int, if it is a count of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
