import numpy as np
import pandas as pd
import pytest

import emulate


def test_repeats_and_failures_change_nothing_and_are_listed(em, own_runs):
    (x, y), known = own_runs(10), em.runs
    rounded = known.x[:2].astype("float32").astype(float)
    more_x = pd.concat([rounded, x, x[:1], x[:1] / 2], ignore_index=True)
    more_y = np.concatenate([known.y["f"][:2], y, y[:1], [np.nan]])
    v, plain = emulate.validate(em, more_x, more_y), emulate.validate(em, x, y)
    assert (v.mahalanobis.distance, v.rmse) == pytest.approx((plain.mahalanobis.distance, plain.rmse))
    assert v.rows.tolist() == v.errors.index.tolist() == list(range(2, 12))
    assert all(rows in v.verdict.findings["Evidence"] for rows in ("rows 0 and 1", "row 12", "row 13"))


def test_a_repeat_with_another_result_is_damning(em, own_runs):
    x, y = own_runs(10)
    v = emulate.validate(em, pd.concat([x, em.runs.x[:1]], ignore_index=True), [*y, em.runs.y["f"][0] + 0.1])
    assert v.verdict == "invalid"
    assert "row 10" in v.verdict.findings["Likely cause"]


@pytest.mark.parametrize("noise", [None, "estimate"])
def test_the_training_runs_cannot_validate(em, noise):
    x, y = em.runs.x, em.runs.y
    with pytest.raises(emulate.InputError, match="repeating a training run"):
        emulate.validate(emulate.fit(x, y, kernel="matern52", noise=noise), x, y)


def test_replicates_of_a_noisy_simulator_count(simulator, points):
    x, rng = points(60, 0), np.random.default_rng(0)
    em = emulate.fit(x, simulator(x) + rng.normal(0, 0.2, 60), kernel="matern52", noise="estimate")
    v = emulate.validate(em, x, simulator(x) + rng.normal(0, 0.2, 60))
    assert (v.mahalanobis.expected, v.verdict) == (60, "valid")


def test_runs_at_a_bound_are_censored(simulator, points):
    x, new = points(40, 0), points(50, 1)
    em = emulate.fit(x, simulator(x).clip(lower=0.3), kernel="matern32", bounds=(0.3, None))
    y = simulator(new).clip(lower=0.3)
    v = emulate.validate(em, new, y)
    assert v.mahalanobis.expected == (y > 0.3).sum() < 50
    assert v.coverage == y.between(*em.predict(new, quiet=True).interval()).mean()
    assert emulate.validate(em, new[y == 0.3], y[y == 0.3]).verdict == "valid"


def test_arrays_give_arrays(em, own_runs):
    x, y = own_runs(8)
    v = emulate.validate(em, x.to_numpy(), y.to_numpy())
    assert type(v.standardized_errors) is type(v.pivoted_errors) is np.ndarray
    assert v.standardized_errors.shape == v.pivoted_errors.shape == (8,)


def test_very_many_runs_are_all_scored_and_some_tested_jointly(em, simulator, points):
    x = points(30_000, 1)
    v = emulate.validate(em, x, simulator(x))
    assert v.rmse == pytest.approx(np.sqrt(np.mean((simulator(x) - em.mean(x, quiet=True)) ** 2)))
    assert v.mahalanobis.expected == 2000


def test_half_of_the_runs_is_an_error(em):
    with pytest.raises(emulate.InputError, match="both"):
        emulate.validate(em, np.ones((3, 2)))
