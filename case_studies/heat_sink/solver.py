"""A finite-element model of a finned heat sink on a chip: python solver.py sink.inp

It solves steady conduction in half of the cross-section with bilinear elements, and prints a log. Lengths are in
millimetres. The chip leaks more power as it warms, so with too little cooling there is no steady state.
"""

import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

WIDTH, DEPTH, CHIP = 60.0, 60.0, 20.0
AMBIENT, PASTE = 30.0, 0.1  # Celsius, and K/W between chip and sink
MATERIALS = {"aluminium": (0.200, 2.70e-3), "copper": (0.390, 8.96e-3), "zinc": (0.113, 6.60e-3)}  # W/mm/K, g/mm3

_STIFFNESS, _MASS = np.array([[1.0, -1.0], [-1.0, 1.0]]), np.array([[2.0, 1.0], [1.0, 2.0]]) / 6


class NoSolution(Exception):
    pass


class Mesh(NamedTuple):
    """A grid with lines at `x` and `y`, of which the `solid` cells are metal."""

    x: np.ndarray
    y: np.ndarray
    solid: np.ndarray


def mesh(fins: int, thickness: float, height: float, base: float, refine: int = 1) -> Mesh:
    """The half to the right of the centre line."""
    starts = np.linspace(-WIDTH / 2, WIDTH / 2 - thickness, fins)
    faces = np.sort(np.r_[starts, starts + thickness])
    x = _divided(np.r_[0, faces[faces > 1e-9]], refine)
    y = np.r_[_divided(np.array([0, base]), 2 * refine), _divided(np.array([base, base + height]), 6 * refine)[1:]]
    in_fin = np.searchsorted(faces, (x[1:] + x[:-1]) / 2) % 2 == 1
    return Mesh(x, y, in_fin[:, None] | (y[:-1] < base - 1e-9))


def resistance(grid: Mesh, conductivity: float, film: float, chip: float = CHIP) -> float:
    """The mean rise in temperature over the chip for each watt. Faces that air passes lose `film` W/mm2/K."""
    i, j = np.nonzero(grid.solid)
    dx, dy = np.diff(grid.x)[i], np.diff(grid.y)[j]
    corners = (i * len(grid.y) + j)[:, None] + [0, 1, len(grid.y), len(grid.y) + 1]
    corners = np.unique(corners, return_inverse=True)[1].reshape(-1, 4)
    matrix, load = np.zeros((corners.max() + 1,) * 2), np.zeros(corners.max() + 1)

    def add(nodes: np.ndarray, sizes: np.ndarray, block: np.ndarray) -> None:
        np.add.at(matrix, (nodes[:, :, None], nodes[:, None]), sizes[:, None, None] * block)

    add(corners, conductivity * dy / dx, np.kron(_STIFFNESS, _MASS))
    add(corners, conductivity * dx / dy, np.kron(_MASS, _STIFFNESS))
    # The centre line, the outer side and the underside are insulated.
    air = np.pad(np.pad(~grid.solid, ((0, 0), (0, 1)), constant_values=True), ((1, 1), (0, 0)))
    for wet, ends, lengths in (air[i, j], [0, 1], dy), (air[i + 2, j], [2, 3], dy), (air[i + 1, j + 1], [1, 3], dx):
        add(corners[wet][:, ends], film * lengths[wet], _MASS)

    heated = np.clip((chip / 2 - grid.x[i]) / dx, 0, 1) * (j == 0)  # the share of each cell's underside
    np.add.at(load, corners[:, [0, 2]], np.c_[heated - heated**2 / 2, heated**2 / 2] * dx[:, None] / (chip / 2))
    return float(load @ np.linalg.solve(matrix, load)) / (2 * DEPTH)


def film_coefficient(gap: float, air_speed: float) -> float:
    """In W/mm2/K, for laminar flow between plates: a blend of the developed and the developing limits."""
    speed = air_speed / (1 + (2.0 / gap) ** 2)  # air goes round narrow channels
    reynolds, prandtl = speed * 1e3 * gap / 16.0 * gap / DEPTH, 0.71
    developing = 0.664 * np.sqrt(reynolds + 3.65 * np.sqrt(reynolds)) * prandtl ** (1 / 3)
    return ((reynolds * prandtl / 2) ** -3 + developing**-3) ** (-1 / 3) * 2.7e-5 / gap


def chip_temperature(power: float, kelvin_per_watt: float) -> float:
    """Leakage adds 3% to the power at 60 Celsius, and doubles with every 25 K."""
    temperature, previous = AMBIENT, -np.inf
    while temperature - previous > 1e-9:
        leakage = 0.03 * 2 ** ((temperature - 60) / 25)
        temperature, previous = AMBIENT + kelvin_per_watt * power * (1 + leakage), temperature
        if temperature > 300:
            raise NoSolution("thermal runaway: there is no steady state")
    return temperature


def mass(material: str, fins: int, thickness: float, height: float, base: float) -> float:
    return MATERIALS[material][1] * DEPTH * (WIDTH * base + fins * thickness * height)


def solve(
    material: str, fins: int, thickness: float, height: float, base: float, power: float, air_speed: float
) -> dict[str, float]:
    gap = (WIDTH - fins * thickness) / (fins - 1)
    if gap <= 0:
        raise NoSolution("the fins overlap")
    sink = resistance(
        mesh(fins, thickness, height, base, refine=2), MATERIALS[material][0], film_coefficient(gap, air_speed)
    )
    return {"temperature": chip_temperature(power, sink + PASTE), "mass": mass(material, fins, thickness, height, base)}


def _divided(points: np.ndarray, parts: int) -> np.ndarray:
    return np.interp(np.arange((len(points) - 1) * parts + 1) / parts, np.arange(len(points)), points)


if __name__ == "__main__":
    try:
        result = solve(**tomllib.loads(Path(sys.argv[1]).read_text()))
    except NoSolution as reason:
        sys.exit(f"ERROR: {reason}")
    print(f"Chip temperature: {result['temperature']:.6f} C\nMass of the sink: {result['mass']:.6f} g")
