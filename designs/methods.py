"""Designs by name, for command lines and study files."""

import inspect
from collections.abc import Callable
from typing import Any

from designs import classical, filling, nearby
from designs.space import Seed, Space
from emulate_support.errors import InputError

METHODS: dict[str, Callable[..., Any]] = {
    "maximin": filling.maximin,
    "maxpro": filling.maxpro,
    "close-pairs": nearby.close_pairs,
    "latin-hypercube": filling.latin_hypercube,
    "sobol": filling.sobol,
    "halton": filling.halton,
    "factorial": classical.factorial,
    "fractional-factorial": classical.fractional_factorial,
    "plackett-burman": classical.plackett_burman,
    "box-behnken": classical.box_behnken,
    "central-composite": classical.central_composite,
}

DEFAULT_METHOD = "maxpro"


def takes_size(method: str) -> bool:
    """Whether the design takes a number of runs. A classical one sets its own."""
    return "n" in inspect.signature(_named(method)).parameters


def generate(method: str, space: Space | int, n: int | None = None, seed: Seed = 0, **options: Any) -> Any:
    """Make a design by its name.

    Args:
        method: A name in `designs.METHODS`, such as "maxpro".
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs. Leave it out for a classical design, which sets its own size.
        seed: A seed or a NumPy generator.
        **options: Further arguments of that design's function.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.generate("factorial", 2, levels=3).shape
        (9, 2)
    """
    design = _named(method)
    accepted = inspect.signature(design).parameters
    for option in options.keys() - accepted.keys():
        raise InputError(f"the {method} design has no setting {option!r}: leave it out")
    if takes_size(method):
        if n is None:
            raise InputError(f"the {method} design needs a number of runs")
        return design(space, n, seed, **options)
    runs = design(space, **options)
    if n not in (None, len(runs)):
        raise InputError(f"the {method} design of this space has {len(runs)} runs, not {n}: leave the number out")
    return runs


def _named(method: str) -> Callable[..., Any]:
    if (design := METHODS.get(method.replace("_", "-"))) is None:
        raise InputError(f"there is no design method {method!r}: choose from {', '.join(METHODS)}")
    return design
