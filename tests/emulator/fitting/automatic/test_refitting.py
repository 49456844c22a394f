"""The members that a sample chose, fitted again to all the runs."""

import numpy as np
import pandas as pd
import pytest

import emulate


def rippled(x):
    return np.exp(x[:, 0] + x[:, 1] * x[:, 2]) + 0.1 * np.sin(21 * x[:, 0]) * np.cos(19 * x[:, 2]) * np.sin(
        13 * x[:, 3]
    )


MIXED = pytest.mark.xfail(strict=True, reason="Members that follow the ripple with a rough kernel keep some weight.")


@pytest.mark.parametrize("noise", [None, "estimate", pytest.param(0.002, marks=MIXED)])
def test_a_ripple_that_the_sample_cannot_resolve_is_not_taken_for_noise(noise):
    rng = np.random.default_rng(0)
    x, new = rng.random((1000, 4)), rng.random((1000, 4))
    em = emulate.fit(x, rippled(x) + (0.002 * rng.normal(size=len(x)) if noise else 0), noise=noise)
    prediction = em.predict(new, noise=False, quiet=True)
    errors = prediction.mean - rippled(new)
    assert errors.std() < 0.6 * 0.1 / np.sqrt(8)  # the ripple's own standard deviation
    assert np.mean(np.abs(errors) < 2 * prediction.sd) > 0.85


def test_true_scatter_beside_a_jump_and_a_category_keeps_honest_error_bars():
    def table(count, seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.random((count, 2)), columns=["a", "b"]).assign(kind=rng.choice(["p", "q", "r"], count))
        return x, 2.0 * (x["a"] > 0.6) + x["b"] * (1 + (x["kind"] == "q")) + 0.03 * rng.normal(size=count)

    new, truth = table(1000, 1)
    prediction = emulate.fit(*table(650, 0)).predict(new, quiet=True)
    assert (prediction.mean - truth).abs().median() < 0.03
    assert ((prediction.mean - truth).abs() < 2 * prediction.sd).mean() > 0.9
