import numpy as np
import pandas as pd
import pytest

import emulate


def _simulator(x):
    return np.sin(5 * x["a"]) + 2 * x["b"] ** 2 + np.abs(x["a"] - x["b"]) ** 2.5


def _points(count, seed):
    return pd.DataFrame(np.random.default_rng(seed).random((count, 2)), columns=["a", "b"])


@pytest.fixture(scope="session")
def simulator():
    return _simulator


@pytest.fixture(scope="session")
def points():
    return _points


@pytest.fixture(scope="session")
def em():
    x = _points(40, 0)
    return emulate.fit(x, _simulator(x).rename("f"), kernel="matern32", lengths=0.4)


@pytest.fixture(scope="session")
def own_runs(em):
    """Runs whose errors are `scale` times ones that the emulator expects, at a typical overall size."""

    def draw(count, scale=1.0, seed=1):
        x = 0.1 + 0.8 * _points(count, seed)
        normals = np.random.default_rng(seed).standard_normal(count)
        normals *= np.sqrt(count) / np.linalg.norm(normals)
        return x, em.mean(x) + scale * np.linalg.cholesky(em.covariance(x)) @ normals

    return draw
