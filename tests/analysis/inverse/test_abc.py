import numpy as np
import pandas as pd
import pytest

import designs
import emulate

SPACE = designs.Space({"a": (0, 1), "b": (0, 1)})
OBSERVED = pd.Series({"s": 1.0, "d": 0.1})


def simulate(x, rng):
    shared = rng.normal(0, 0.05, len(x))
    return pd.DataFrame({"s": x.a + x.b + shared, "d": x.a - x.b + shared + rng.normal(0, 0.02, len(x))})


@pytest.fixture(scope="module")
def emulator():
    x = designs.sobol(SPACE, 256)
    return emulate.fit(x, simulate(x, np.random.default_rng(0)), space=SPACE, kernel="gaussian", noise="estimate")


@pytest.mark.parametrize("method", ["smc", "rejection"])
def test_it_agrees_with_rejection_on_the_simulator(emulator, method):
    x = SPACE.sample(400_000)
    plain = x[np.linalg.norm(simulate(x, np.random.default_rng(1)) - OBSERVED, axis=1) <= 0.06]
    result = emulate.abc(emulator, OBSERVED, threshold=0.06, method=method, draws=4000)
    np.testing.assert_allclose(result.draws.mean(), plain.mean(), atol=0.012)
    np.testing.assert_allclose(result.draws.std(), plain.std(), rtol=0.15)
    assert result.share == pytest.approx(len(plain) / len(x), rel=0.25)


def test_a_distance_of_ones_own_on_the_mean(emulator):
    def largest(simulated, observed):
        return (simulated - observed).abs().max(axis=1)

    result = emulate.abc(emulator, OBSERVED, threshold=0.05, accept="mean", distance=largest, draws=500)
    assert 0.045 < largest(emulator.mean(result.draws), OBSERVED).max() <= 0.05
    assert result.share == pytest.approx(0.005, rel=0.25)


def test_the_distance_itself_can_be_emulated_and_refined_in_rounds():
    def distance(x):
        return np.hypot(x.a - 0.3, x.b - 0.6)

    x = designs.sobol(SPACE, 16)
    first = emulate.fit(x, distance(x), space=SPACE, kernel="matern52")
    result = emulate.abc(first, threshold=[0.3, 0.15, 0.1], simulator=distance, runs=20, draws=500, level=0.8)
    assert result.to_dict()["new_runs"] == 40
    assert not result.emulator.runs.x.duplicated().any()
    assert (distance(result.draws) < 0.105).mean() > 0.97
    assert result.share == pytest.approx(np.pi * 0.01, rel=0.2)
    assert "500 draws within a distance of 0.1, with 80% intervals" in str(result)


@pytest.mark.parametrize("method", ["smc", "rejection"])
def test_a_threshold_out_of_reach_is_reported(emulator, method):
    with pytest.raises(emulate.InputError, match=r"least distance found is 0\.[2-7]"):
        emulate.abc(emulator, {"s": 2.0, "d": 1.0}, threshold=0.01, method=method, draws=500)


@pytest.mark.parametrize("seed", range(3))
def test_the_tails_hold_no_heaps_of_one_lucky_draw(emulator, seed):
    draws = emulate.abc(emulator, OBSERVED, threshold=0.012, seed=seed).draws
    assert draws["a"].value_counts().max() <= 0.005 * len(draws)
    # With so small a threshold, a is normal: half the sum of the two summaries, less their noise.
    reach = 1.96 * np.sqrt(0.05**2 + 0.01**2)
    np.testing.assert_allclose(draws["a"].quantile([0.025, 0.975]), [0.55 - reach, 0.55 + reach], atol=0.015)
