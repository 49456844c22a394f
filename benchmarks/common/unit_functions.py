"""Test functions on the unit cube, each with its number of inputs, for the benchmarks of where to run."""

import numpy as np

from benchmarks.common.problems import branin, piston
from emulate import borehole


def _between(u, low, high):
    return (np.array(low) + u * (np.array(high) - np.array(low))).T


def ishigami(u):
    a, b, c = _between(u, -np.pi, np.pi)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def waves(u):
    return np.cos(1 + u @ [3.0, 2.0, 1.5, 1.0]) * np.exp(-u[:, 0] * u[:, 3])


def friedman(u):
    a, b, c, d, e = u.T[:5]  # and any further inputs do nothing
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def circuit(u):
    b1, b2, f, c1, c2, gain = _between(u, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300])
    load = gain * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * f + 0.74 * f * load / c1) / (load + f)


def water_flow(u):
    return borehole.flow(borehole.SPACE.from_unit(u)).to_numpy()


def franke(u):
    a, b = 9 * u.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def corner_wiggle(u):
    a, b = _between(u, -2, 6)
    return a * np.exp(-(a**2) - b**2)


def peak(u):
    return np.sin(2 * u.sum(axis=1)) / 4 + 1 / (1 + 60 * ((u - [0.3, 0.65, 0.4][: u.shape[1]]) ** 2).sum(axis=1))


def front(u):
    return np.tanh(25 * (np.hypot(u[:, 0], u[:, 1]) - 0.45)) + u[:, -1]


def cusp(u):
    return np.exp(-6 * np.linalg.norm(u[:, :3] - [0.8, 0.25, 0.7], axis=1)) + 0.2 * u.sum(axis=1)


def burst(u):
    return np.sin(30 * (u[:, 0] - 0.9) ** 4) * np.cos(2 * (u[:, 0] - 0.9)) + np.exp(-2000 * (u[:, 0] - 0.6) ** 2)


SMOOTH = [
    (branin, 2),
    (franke, 2),
    (ishigami, 3),
    (waves, 4),
    (friedman, 7),
    (circuit, 6),
    (piston, 7),
    (water_flow, 8),
]
LOCAL = [(burst, 1), (corner_wiggle, 2), (peak, 2), (front, 2), (peak, 3), (cusp, 4)]
