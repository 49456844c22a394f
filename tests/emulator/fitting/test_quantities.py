"""Several curves, and single outputs beside them, in one emulator."""

import numpy as np
import pandas as pd
import pytest

import designs
import emulate

SPACE = designs.Space({"a": (0.0, 1.0), "b": (0.0, 1.0)})
TIMES = np.arange(40)


def simulator(x):
    a, b = x["a"], x["b"]
    rise = {f"rise_{t}": (1 + a) * np.sin(t / 20) + b**2 * t / 40 for t in TIMES}
    fall = {f"fall_{t}": np.cos(3 * b) * np.exp(-t / 20) + a * b * (t / 40) ** 2 for t in TIMES}
    return pd.DataFrame({"cost": np.exp(a - b), **rise, "mass": np.sin(4 * a * b), **fall})


@pytest.fixture(scope="module")
def mixed():
    x = designs.sobol(SPACE, 16)
    return emulate.fit(x, simulator(x), kernel="matern52")


def test_each_quantity_is_fitted_as_it_would_be_alone(mixed):
    x, new = mixed.runs.x, designs.sobol(SPACE, 8, seed=1)
    for pattern in ("rise", "fall", "cost|mass"):
        alone = emulate.fit(x, simulator(x).filter(regex=pattern), kernel="matern52").predict(new, quiet=True)
        together = mixed.predict(new, quiet=True)
        np.testing.assert_allclose(together.mean.filter(regex=pattern), alone.mean, rtol=1e-6)
        np.testing.assert_allclose(together.sd.filter(regex=pattern), alone.sd, rtol=1e-4)
    assert [block.is_field for block in mixed.blocks] == [True, True, False, False]
    assert "rise_0 to rise_39" in str(mixed) and "fall_0 to fall_39" in str(mixed)


def test_draws_and_covariances_cover_every_block(mixed):
    new = pd.DataFrame({"a": [0.3, 0.6], "b": [0.7, 0.2]})
    draws, predicted = mixed.sample(new, 4000), mixed.predict(new)
    np.testing.assert_allclose(draws.std(axis=0), predicted.sd, rtol=0.1)
    assert (np.abs(draws.mean(axis=0) - predicted.mean) < 0.1 * predicted.sd).all(axis=None)
    for first, second in [("cost", "mass"), ("rise_9", "rise_10"), ("rise_9", "fall_9"), ("cost", "fall_9")]:
        drawn = np.corrcoef(*draws[:, 0, [mixed.outputs.index(first), mixed.outputs.index(second)]].T)[0, 1]
        stated = mixed.covariance(new, first, second).iloc[0, 0] / predicted.sd[[first, second]].iloc[0].prod()
        assert drawn == pytest.approx(stated, abs=0.08)


def test_uncertainty_has_an_estimate_for_every_output(mixed):
    found = emulate.uncertainty(mixed, SPACE).by_output()
    np.testing.assert_allclose(found["mean"], simulator(designs.sobol(SPACE, 1024)).mean(), atol=0.02)


def test_asking_for_a_field_keeps_all_outputs_in_one(mixed):
    assert len(emulate.fit(mixed.runs.x, mixed.runs.y, kernel="matern52", layout="field").blocks) == 1
