import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import emulate


def _design(runs, inputs, seed=0):
    return qmc.LatinHypercube(inputs, rng=seed).random(runs)


def _wave(x):
    x = np.asarray(x)
    return np.sin(5 * x[:, 0]) * (1 + x[:, 1]) + np.cos(3 * x[:, 1])


@pytest.fixture(scope="session")
def design():
    return _design


@pytest.fixture(scope="session")
def wave():
    return _wave


@pytest.fixture
def table():
    """Named inputs in units of their own, and an output, labelled by run ids with gaps."""
    unit = _design(24, 2)
    x = pd.DataFrame({"speed": 100 + 50 * unit[:, 0], "angle": 1e-3 * unit[:, 1]})
    x.index = pd.Index(3 * np.arange(24) + 10, name="run")
    return x, pd.Series(_wave(unit), x.index, name="lift")


@pytest.fixture(scope="session")
def skewed():
    """An emulator of several members, with one transform for them all."""
    x = _design(22, 2, seed=3)
    emulator = emulate.fit(x, np.exp(2 * _wave(x)), transform="boxcox")
    assert emulator.blocks[0].transform.box_cox and len(emulator.details().members) > 1
    return emulator
