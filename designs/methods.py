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
    """The design that `METHODS` has under this name. A classical design sets its own size, and takes no `n`."""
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
