"""Pairs of a dear function and a cheap one, on the unit cube.

The first five are the usual test cases of the literature, as collected by Surjanovic and Bingham's Virtual Library of
Simulation Experiments and by Perdikaris et al. (2017). The others stand for what coarse meshes do.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Pair(NamedTuple):
    inputs: int
    dear: Callable
    cheap: Callable
    dear_runs: int
    cheap_runs: int


def forrester(x):
    return (6 * x[:, 0] - 2) ** 2 * np.sin(12 * x[:, 0] - 4)


def currin(x):
    a, b = x[:, 0], np.maximum(x[:, 1], 1e-9)
    return -np.expm1(-0.5 / b) * np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)


def blurred_currin(x):
    return np.mean([currin(x + np.array([a, b])) for a in (-0.05, 0.05) for b in (-0.05, 0.05)], axis=0)


def park(x):
    a, b, c, d = np.maximum(x, 1e-6).T
    return a / 2 * (np.sqrt(1 + (b + c**2) * d / a**2) - 1) + (a + 3 * d) * np.exp(1 + np.sin(c))


def cheap_park(x):
    return (1 + np.sin(x[:, 0]) / 10) * park(x) - 2 * x[:, 0] + x[:, 1] ** 2 + x[:, 2] ** 2 + 0.5


def borehole(x, factor=2 * np.pi, offset=1.0):
    low, high = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045]
    rw, r, tu, hu, tl, hl, length, kw = (low + x * np.subtract(high, low)).T
    log = np.log(r / rw)
    return factor * tu * (hu - hl) / (log * (offset + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def wave(x):
    return np.sin(8 * np.pi * x[:, 0])


def response(x, steps):
    """The peak of a damped oscillator after a step in its load, by the implicit Euler method."""
    stiffness, damping, load, softening = 20 + 80 * x[:, 0], 0.3 + 3 * x[:, 1], 1 + x[:, 2], 10 * x[:, 3]
    place, speed, peak, step = *np.zeros((3, len(x))), 1 / steps
    for _ in range(steps):
        spring = stiffness / (1 + softening * np.abs(place))
        speed = (speed + step * (load - spring * place)) / (1 + step * damping + step**2 * spring)
        place = place + step * speed
        peak = np.maximum(peak, place)
    return peak


def fin(x, cells):
    """The heat that a cooling fin gives off, by finite differences."""
    loss, taper, tip = 2 * 20 ** x[:, 0], 0.8 * x[:, 1], 5 * x[:, 2]
    conductance = tip
    for cell in range(cells)[::-1]:
        conductance = 1 / (1 / (conductance + loss / cells) + 1 / (cells * (1 - taper * cell / cells)))
    return conductance * (1 + x[:, 3] * np.sin(3 * x[:, 4]))


def ridge(x):
    return np.sin(x @ [3, 2, -2, 1, 0.5, 0]) + x[:, 0] * x[:, 5]


def meshed_ridge(x):
    """With a bias, and the scatter that meshing again leaves."""
    return 0.8 * ridge(x) + 0.3 * x[:, 1] + 0.04 * np.sin(x @ (1000.0 + 377 * np.arange(6)))


PAIRS = {
    "forrester": Pair(1, forrester, lambda x: 0.5 * forrester(x) + 10 * x[:, 0] - 10, 5, 12),
    "currin": Pair(2, currin, blurred_currin, 8, 30),
    "park": Pair(4, park, cheap_park, 10, 40),
    "borehole": Pair(8, borehole, lambda x: borehole(x, 5.0, 1.5), 10, 60),
    "squared wave": Pair(1, lambda x: (x[:, 0] - 2**0.5) * wave(x) ** 2, wave, 14, 50),
    "oscillator": Pair(4, lambda x: response(x, 400), lambda x: response(x, 15), 10, 50),
    "fin": Pair(5, lambda x: fin(x, 200), lambda x: fin(x, 3), 12, 50),
    "ridge": Pair(6, ridge, meshed_ridge, 12, 100),
    "growth": Pair(6, lambda x: np.exp(1.5 * ridge(x)), ridge, 15, 80),
}

USELESS = {
    "park, unrelated": Pair(4, park, lambda x: np.sin(x @ [5, -4, 3, 6]), 12, 50),
    "currin, unrelated": Pair(2, currin, lambda x: np.cos(7 * x[:, 0] * x[:, 1]), 10, 40),
    "borehole, scatter": Pair(8, borehole, lambda x: np.sin(x @ (1000.0 + 377 * np.arange(8))), 20, 60),
    "fin, unrelated": Pair(5, lambda x: fin(x, 200), lambda x: x[:, 2] + np.sin(4 * x[:, 1]), 30, 60),
}
