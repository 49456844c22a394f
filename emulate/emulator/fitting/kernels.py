"""Assembling a kernel for an encoding, and finding its parts again."""

from dataclasses import fields
from functools import reduce
from operator import mul
from typing import Any, TypeVar

import numpy as np

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.gp.hyperparameters.parameters import Node

Part = TypeVar("Part")


def level_kernels(encoding: Encoding, rng: np.random.Generator) -> tuple[gp.Levels, ...]:
    """A correlation between levels, yet to be learned, for each categorical input."""
    kernels = []
    for column in range(encoding.numeric_count, len(encoding.active)):
        levels = len(encoding.levels[encoding.names[encoding.active[column]]])
        # Positions start apart, as they have no gradient where all coincide.
        positions = gp.Parameter(0.3 * rng.standard_normal((levels, 2)), prior=gp.Normal(), positive=False)
        quirks = gp.Parameter(np.full(levels, 0.3), 1e-6, 1e3, gp.LogNormal(0.1, 3.0))
        kernels.append(gp.Levels(column, positions, quirks))
    return tuple(kernels)


def with_levels(numeric: gp.Kernel, levels: tuple[gp.Levels, ...]) -> gp.Kernel:
    """A kernel on the numeric inputs, times those on the categorical ones."""
    return reduce(mul, levels, gp.Subset(numeric, tuple(range(levels[0].column)))) if levels else numeric


def parts(tree: Any, kind: type[Part]) -> list[Part]:
    """The nodes of one kind in a model, outermost and first ones first."""
    found = [tree] if isinstance(tree, kind) else []
    if isinstance(tree, Node):
        found += [part for field in fields(tree) for part in parts(getattr(tree, field.name), kind)]
    return found
