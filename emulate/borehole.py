"""A built-in simulator to try things on: the flow of water through a borehole between two aquifers.

It is the test function of Morris, Mitchell and Ylvisaker (1993), with their ranges.
"""

from typing import Any

import numpy as np

from designs.space import Space

SPACE = Space(
    {
        "well_radius": (0.05, 0.15),
        "influence_radius": (100.0, 50_000.0),
        "upper_transmissivity": (63_070.0, 115_600.0),
        "upper_head": (990.0, 1110.0),
        "lower_transmissivity": (63.1, 116.0),
        "lower_head": (700.0, 820.0),
        "length": (1120.0, 1680.0),
        "conductivity": (9855.0, 12_045.0),
    }
)
UNITS = dict(zip([*SPACE, "flow"], ["m", "m", "m²/yr", "m", "m²/yr", "m", "m", "m/yr", "m³/yr"], strict=True))


def flow(x: Any) -> Any:
    """The flow at each row of a table of `SPACE`'s inputs."""
    reach, upper = np.log(x["influence_radius"] / x["well_radius"]), x["upper_transmissivity"]
    well = 2 * x["length"] * upper / (reach * x["well_radius"] ** 2 * x["conductivity"])
    drive = 2 * np.pi * upper * (x["upper_head"] - x["lower_head"])
    return drive / (reach * (1 + well + upper / x["lower_transmissivity"]))
