"""A small machine that runs a list of steps, each a loop over a few points and all the runs.

It is compiled once and serves every kernel that `program` can write. So a whole ensemble costs one call from Python,
its working values stay in the processor's cache, and threads do not wait for each other.

The machine has `features`, which each hold a number for every point, and begin with the inputs. It also has `layers`,
which each hold a number for every pair of a point and a run, followed by one for every point paired with itself.
The runs' own features are rows of the `table`.
"""

import math

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.kernels.anova import LARGEST_EXPONENT, factor_at
from emulate.gp.kernels.profiles import GAUSSIAN, profile_at
from emulate.gp.kernels.warped import warp_at
from emulate_support.compiling import inner, njit

# A step is (operation, target, source, row), and has the numbers a, b, c, d, ... Below, x is the feature `source`, and
# z is this `row` of the table. These two write the feature `target`:
WARP = 0  # = the polynomial of x that has these numbers
COMBINE = 1  # += a x
# These write the layer `target`:
FILL = 2  # = a
ADD, MULTIPLY = 3, 4  # += or *= the next layer
PROFILE = 5  # = the radial profile of order `source`, at the squared distances in the layer
DISTANCE = 6  # += (x / a - z)^2
LINEAR = 7  # += a (x - b) z
GAUSSIAN_FACTOR, MATERN_FACTOR = 8, 9  # *= an ANOVA factor at x / a - z, with the weight b and the form (c, d)
LEVEL = 10  # *= the row that lies x rows after z, where x is below a
# This one reads it:
SUM = 11  # the column `source` of the sums = the layer's product with z

_CHUNK = 1024  # This many pairs, in a few layers, fit in the processor's fastest cache.


@njit(nogil=True, fastmath={"contract"}, error_model="numpy")
def run(
    x: Array,
    steps: Indices,
    numbers: Array,
    table: Array,
    sizes: tuple[int, int],
    sums: Array,
    pairs: Array,
    own: Array,
) -> None:
    """Fill in the `sums`. If `pairs` has any rows, copy the first layer into it and into `own`.

    `sizes` counts the features and the layers.
    """
    width = np.uintp(table.shape[1])  # Unsigned indices need no test for wrapping round.
    chunk = min(len(x), _CHUNK // table.shape[1]) or 1
    features, layers = np.empty((sizes[0], chunk)), np.empty((sizes[1], chunk * (table.shape[1] + 1)))
    for first in range(0, len(x), chunk):
        count = np.uintp(min(chunk, len(x) - first))
        ends = count * width
        for feature in range(len(features)):
            for i in range(count):
                features[feature, i] = x[first + np.intp(i), feature] if feature < x.shape[1] else 0.0
        for step in range(len(steps)):
            operation, target, source, row = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
            a, b, form = numbers[step, 0], numbers[step, 1], (numbers[step, 2], numbers[step, 3])
            if operation == WARP:
                for i in range(count):
                    features[target, i] = warp_at(features[source, i], numbers, step)[0]
            elif operation == COMBINE:
                for i in range(count):
                    features[target, i] += a * features[source, i]
            elif operation == FILL:
                for k in range(ends + count):
                    layers[target, k] = a
            elif operation == ADD:
                for k in range(ends + count):
                    layers[target, k] += layers[target + 1, k]
            elif operation == MULTIPLY:
                for k in range(ends + count):
                    layers[target, k] *= layers[target + 1, k]
            elif operation == PROFILE:
                _profile(layers, target, ends + count, source)
            elif operation == DISTANCE:
                for i in range(count):
                    here = features[source, i] / a
                    for j in range(width):
                        gap = here - table[row, j]
                        layers[target, i * width + j] += gap * gap
            elif operation == LINEAR:
                for i in range(count):
                    here = a * (features[source, i] - b)
                    layers[target, ends + i] += here * (features[source, i] - b)
                    for j in range(width):
                        layers[target, i * width + j] += here * table[row, j]
            elif operation == GAUSSIAN_FACTOR:
                for i in range(count):
                    here = features[source, i] / a
                    for j in range(width):
                        layers[target, i * width + j] *= 1 - b + b * factor_at(here - table[row, j], 1.0, 1.0, None)[0]
            elif operation == MATERN_FACTOR:  # The next two rows hold exp(z) and exp(-z).
                for i in range(count):
                    here = features[source, i] / a
                    rise = math.exp(min(max(here, -LARGEST_EXPONENT), LARGEST_EXPONENT))
                    for j in range(width):
                        ratio, inverse = rise * table[row + 2, j], 1 / rise * table[row + 1, j]
                        layers[target, i * width + j] *= (
                            1 - b + b * factor_at(here - table[row, j], ratio, inverse, form)[0]
                        )
            elif operation == LEVEL:
                for i in range(count):
                    level = features[source, i] + 0.5
                    if not 0 < level < a:
                        raise IndexError("A point has a level that the kernel does not know.")
                    for j in range(width):
                        layers[target, i * width + j] *= table[row + int(level), j]
            else:
                for i in range(count):
                    sums[first + np.intp(i), source] = _product(layers, target, i * width, table, row)
        for i in range(count if len(pairs) else np.uintp(0)):
            own[first + np.intp(i)] = layers[0, ends + i]
            for j in range(np.uintp(pairs.shape[1])):
                pairs[first + np.intp(i), j] = layers[0, i * width + j]


@inner(fastmath={"contract"})
def _profile(layers: Array, layer: int, size: int, order: int) -> None:
    """Each order has a loop of its own, which lets it compile to vector code."""
    if order == GAUSSIAN:  # noqa: SIM114
        for k in range(size):
            layers[layer, k] = profile_at(layers[layer, k], order)[0]
    elif order == 1:  # noqa: SIM114
        for k in range(size):
            layers[layer, k] = profile_at(layers[layer, k], order)[0]
    elif order == 3:  # noqa: SIM114
        for k in range(size):
            layers[layer, k] = profile_at(layers[layer, k], order)[0]
    elif order == 5:
        for k in range(size):
            layers[layer, k] = profile_at(layers[layer, k], order)[0]


@inner(fastmath={"contract", "reassoc"})
def _product(layers: Array, layer: int, start: int, table: Array, row: int) -> float:
    total = 0.0
    for j in range(np.uintp(table.shape[1])):
        total += layers[layer, start + j] * table[row, j]
    return total
