import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate.validation.held_out.folds import _is_settled, split_into_folds


def test_folds_repeat_the_whole_fit(simulator, points):
    x = pd.DataFrame({"a": np.linspace(0, 1, 9), "b": points(9, 0)["b"]})
    y = simulator(x)
    v = emulate.validate(emulate.fit(x, y, kernel="matern52"))
    fresh = [emulate.fit(x.drop(i), y.drop(i), kernel="matern52").mean(x.loc[[i]], quiet=True)[i] for i in x.index]
    np.testing.assert_allclose(v.predicted, fresh)
    assert (v.pivoted_errors**2).sum() == pytest.approx(v.mahalanobis.distance)
    np.testing.assert_allclose(v.pivoted_errors.sort_index(), v.standardized_errors)


@pytest.mark.parametrize(
    ("outputs", "options"),
    [(1, {"kernel": "matern52"}), (1, {}), (1, {"noise": "estimate"}), (25, {"kernel": "matern52", "layout": "field"})],
)
def test_leave_one_out_is_that_of_conditioning_without_each_run(points, outputs, options):
    x, rng = points(60, 0), np.random.default_rng(0)
    y = np.abs(np.outer(x["a"], np.linspace(1, 2, outputs)) - x[["b"]].to_numpy()) ** 1.5
    em = emulate.fit(x, y + 0.05 * ("noise" in options) * rng.standard_normal(y.shape), **options)
    v = emulate.validate(em, folds="loo")
    each = [em.without([row], refit=False).predict(x.iloc[[row]], quiet=True) for row in range(0, 60, 4)]
    mean, (low, high) = np.vstack([p.mean for p in each]), np.hstack([np.array(p.interval(0.95)) for p in each])
    last = v.diagnostics[-1]
    np.testing.assert_allclose(last.forecasts.predicted[::4], mean[:, -1], atol=0.05 * last.rmse)
    ratios = (last.forecasts.high - last.forecasts.low)[::4] / (high - low)[:, -1]
    assert np.median(ratios) == pytest.approx(1, abs=0.03)  # conditioning also estimates the variance again
    assert v.mahalanobis is None
    assert "optimistic" in v.verdict.findings["Evidence"]


def test_leave_one_out_says_when_close_pairs_add_to_its_optimism(em, simulator):
    x = pd.concat([em.runs.x, em.runs.x[:3] + 1e-4], ignore_index=True)
    paired = emulate.fit(x, simulator(x), kernel="matern32", lengths=0.4)
    assert "6 of the runs" in emulate.validate(paired, folds="loo").verdict.findings["Evidence"]


def test_ten_folds_by_default_and_the_same_in_processes(em):
    v = emulate.validate(em)
    assert len(v.evidence.folds) == 10
    assert emulate.validate(em, workers=2).to_dict() == v.to_dict()
    np.testing.assert_array_equal(emulate.validate(em, workers=3).errors, v.errors)


def test_the_rmse_is_never_scaled_down():
    x = np.vstack([designs.maximin(2, 30, seed=0), np.random.default_rng(0).random((200, 2))])
    r = np.sqrt(5) * np.linalg.norm(x[:, None] - x, axis=2) / 0.5
    truths = np.linalg.cholesky((1 + r + r**2 / 3) * np.exp(-r)) @ np.random.default_rng(1).standard_normal((230, 30))
    em = emulate.fit(x[:30], truths[:30], kernel="matern52", lengths=0.5)
    v, true = emulate.validate(em), np.sqrt(np.mean((em.mean(x[30:]) - truths[30:]) ** 2))
    np.testing.assert_allclose(v.rmse, v.held_out_rmse)
    assert np.sqrt(np.mean(v.held_out_rmse**2)) > 1.5 * true


def test_close_pairs_do_not_make_it_optimistic(em, simulator):
    x = pd.concat([em.runs.x, em.runs.x + 1e-4], ignore_index=True)
    paired = emulate.fit(x, simulator(x), kernel="matern32", lengths=0.4)
    assert emulate.validate(paired).rmse > 0.3 * emulate.validate(em).rmse


def test_runs_that_were_set_aside_stay_out(em):
    y = em.runs.y["f"].mask(em.runs.y.index == 3)
    with pytest.warns(emulate.EmulatorWarning):
        partial = emulate.fit(em.runs.x, y, kernel="matern32", lengths=0.4, exclude=[5])
    assert emulate.validate(partial).errors.index.tolist() == [row for row in range(40) if row not in (3, 5)]


def test_folds_leave_the_trend_enough_runs():
    x = np.random.default_rng(0).random((25, 5))
    em = emulate.fit(x, np.sin(3 * x).sum(axis=1), kernel="matern52", trend="quadratic", lengths=1.0)
    assert len(emulate.validate(em).evidence.folds) == 25
    with pytest.raises(emulate.InputError, match="Use more folds"):
        emulate.validate(em, folds=5)


@pytest.mark.parametrize("folds", [1, 2.5, "all"])
def test_bad_folds(em, folds):
    with pytest.raises(emulate.InputError, match="folds"):
        emulate.validate(em, folds=folds)


def test_with_very_many_runs_the_folds_keep_the_hyperparameters_and_still_give_the_true_error():
    def wave(x):
        return np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + np.abs(x[:, 2] - 0.5)

    x, new = np.random.default_rng(0).random((1200, 3)), np.random.default_rng(1).random((5000, 3))
    em = emulate.fit(x, wave(x), kernel="matern32")
    v = emulate.validate(em, workers=1)
    fold = split_into_folds(em, None, 0).folds[0]
    np.testing.assert_allclose(np.asarray(v.predicted)[fold], em.without(fold, refit=False).mean(x[fold], quiet=True))
    assert v.rmse == pytest.approx(np.sqrt(np.mean((em.mean(new, quiet=True) - wave(new)) ** 2)), rel=0.3)


def test_a_large_grid_is_still_fitted_again_without_each_level():
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, 6)] * 4), axis=-1).reshape(-1, 4)
    y = np.sin(3 * x[:, 0]) * x[:, 1] + np.cos(4 * x[:, 2] * x[:, 3])
    assert not _is_settled(emulate.fit(x, y, kernel="matern52"), 0)
    moved = x + np.random.default_rng(0).uniform(-0.05, 0.05, x.shape)
    assert _is_settled(emulate.fit(moved, y, kernel="matern52", lengths=0.1), 0)
