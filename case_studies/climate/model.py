"""A latitude-band energy-balance model of one hemisphere, of the kind of Budyko, Sellers and North.

With x the sine of latitude, each band's temperature T (in Celsius) balances sunlight, radiation to space and
heat from its neighbours:

    S/4 s(x) (1 - albedo(T)) - (A + B T) + D d/dx (1 - x^2) dT/dx = 0
"""

import numpy as np
import pandas as pd

A, B = 203.3, 2.09  # outgoing radiation, in W/m2 and W/m2/K
OPEN_ALBEDO = 0.30
FREEZING, THAW = -10.0, 3.0  # ice takes over within a few times THAW of this annual mean


def equilibrium(x: pd.DataFrame, bands: int = 45) -> tuple[np.ndarray, np.ndarray]:
    """The temperature and the ice cover that an ice-free planet cools to, with a row per run and a column per band."""
    edges = np.linspace(0, 1, bands + 1)  # bands of equal area
    centres = (edges[1:] + edges[:-1]) / 2
    sunlight = x[["solar_constant"]].to_numpy() / 4 * (1 - 0.482 * (3 * centres**2 - 1) / 2)
    slopes = np.diff(np.eye(bands), axis=0) * bands
    rates, modes = np.linalg.eigh(slopes.T * (1 - edges[1:-1] ** 2) @ slopes)
    damping, brightening = B + x[["diffusivity"]].to_numpy() * rates, x[["ice_albedo"]].to_numpy() - OPEN_ALBEDO

    # More ice only ever cools, so balancing the heat and updating the ice in turn falls to the warmest equilibrium.
    temperature, moving = np.full((len(x), bands), 100.0), np.arange(len(x))
    while len(moving):
        albedo = OPEN_ALBEDO + brightening[moving] * _ice(temperature[moving])
        balanced = (sunlight[moving] * (1 - albedo) - A) @ modes / damping[moving] @ modes.T
        change = np.abs(balanced - temperature[moving]).max(axis=1)
        temperature[moving] = balanced
        moving = moving[change > 1e-9]
    return temperature, _ice(temperature)


def simulate(x: pd.DataFrame) -> pd.DataFrame:
    """Each run's global mean temperature, and whether the ice has reached the equator."""
    temperature, ice = equilibrium(x)
    return pd.DataFrame({"temperature": temperature.mean(axis=1), "frozen": ice[:, 0] > 0.5}, x.index)


def _ice(temperature: np.ndarray) -> np.ndarray:
    return (1 - np.tanh((temperature - FREEZING) / THAW)) / 2
