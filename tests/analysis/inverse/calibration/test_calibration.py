import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import emulate
from emulate.analysis.inverse.calibration import calibrate as calibration
from emulate.analysis.inverse.calibration.likelihood import LENGTHS
from emulate.report.parts import ReportSection

SPACE = designs.Space({"load": (0, 1), "slope": stats.norm(1, 0.5), "offset": stats.norm(0, 1)})
LOADS = np.linspace(0.1, 0.9, 8)


@pytest.fixture(scope="module")
def line():
    x = designs.sobol(designs.Space({"load": (0, 1), "slope": (-2, 4), "offset": (-5, 5)}), 64)
    return emulate.fit(x, (x.offset + x.slope * x.load).rename("y"), space=SPACE, kernel="gaussian")


def test_the_posterior_and_predictions_are_those_of_bayesian_regression(line):
    y = 0.4 + 1.3 * LOADS + np.random.default_rng(0).normal(0, 0.2, 8)
    result = emulate.calibrate(line, {"load": LOADS, "y": y}, observation_sd=0.2)
    terms, prior = np.column_stack([LOADS, np.ones(8)]), np.diag([4.0, 1.0])
    covariance = np.linalg.inv(prior + terms.T @ terms / 0.04)
    mean = covariance @ (prior @ [1, 0] + terms.T @ y / 0.04)
    assert result.converged
    np.testing.assert_allclose(result.draws.mean(), mean, atol=0.02)
    np.testing.assert_allclose(result.draws.cov(), covariance, rtol=0.1)
    predicted = result.predict({"load": [1.0]}).iloc[0]
    assert predicted.y_mean == pytest.approx(mean.sum(), abs=0.02)
    assert predicted.y_sd == pytest.approx(np.sqrt(covariance.sum()), rel=0.1)
    assert ReportSection.of("Calibration", result).parts


def test_the_likelihood_is_the_dense_gaussian_one(line):
    loads = np.append(LOADS, LOADS[0])
    y, sd = np.sin(4 * loads), np.linspace(0.05, 0.1, 9)
    result = emulate.calibrate(line, {"load": loads, "y": y, "y_sd": sd}, discrepancy_sd=0.5, draws=400)
    for choice, length in enumerate(LENGTHS):
        gaps = np.subtract.outer(loads, loads) / np.ptp(line.runs.x.load)
        covariance = 0.25 * np.exp(-(gaps**2) / (2 * length**2)) + np.diag(sd**2)
        found = result.errors.negative_log(
            np.zeros((1, 9)), np.zeros((1, 9)), np.array([[(choice + 0.5) / len(LENGTHS)]])
        )
        expected = -stats.multivariate_normal(cov=covariance).logpdf(y) - 4.5 * np.log(2 * np.pi)
        assert found[0] == pytest.approx(expected, rel=0.01, abs=0.02)


def test_a_discrepancy_is_noticed_and_then_learnt(line):
    def reality(load):
        return 0.4 + 1.3 * load + 0.4 * np.sin(7 * load)

    observed, between = {"load": LOADS, "y": reality(LOADS)}, pd.DataFrame({"load": [0.27, 0.62]})
    with pytest.warns(emulate.EmulatorWarning, match="No inputs explain all the measurements"):
        emulate.calibrate(line, observed, observation_sd=0.01, draws=400)
    result = emulate.calibrate(line, observed, observation_sd=0.01, discrepancy_sd="estimate")
    summary = result.summary()
    assert summary.loc["slope", "low"] < 1.3 < summary.loc["slope", "high"]
    assert 0.2 < summary.loc["discrepancy sd of y", "mean"] < 2
    np.testing.assert_allclose(result.predict(between).y_mean, reality(between.load), atol=0.03)
    assert (result.predict(between).y_sd < 0.03).all()
    assert (result.predict(between, discrepancy=False).y_sd > 0.1).all()


def test_the_emulators_own_error_counts():
    x = np.linspace(0, 1, 5)[:, None]
    emulator, grid = emulate.fit(x, np.exp(2 * x[:, 0]), kernel="matern32"), np.linspace(0, 1, 4001)
    prediction = emulator.predict(grid[:, None])
    weights = stats.norm.pdf(3.5, prediction.mean, np.hypot(prediction.sd, 0.02))
    result = emulate.calibrate(emulator, 3.5, observation_sd=0.02)
    assert result.draws.x1.std() == pytest.approx(np.sqrt(np.cov(grid, aweights=weights)), rel=0.1)
    assert result.plot().axes


def test_a_curves_errors_are_not_counted_once_for_each_of_its_points():
    def curve(x):
        times = np.linspace(0, 3, 60)
        return np.sin(6 * x[:, :1]) * np.exp(-np.outer(x[:, 1], times)) + x[:, :1] * times

    x, truths = designs.maximin(2, 16), np.random.default_rng(0).uniform(0.1, 0.9, (4, 2))
    emulator = emulate.fit(x, curve(x), kernel="matern52", layout="field")
    results = [emulate.calibrate(emulator, y, observation_sd=0.01, chains=2, draws=400) for y in curve(truths)]
    errors = [(each.draws.mean() - truth) / each.draws.std() for each, truth in zip(results, truths, strict=True)]
    assert np.sqrt(np.mean(np.square(errors))) < 2


def test_a_long_curve_prints_only_its_worst_measurements():
    x, times = designs.maximin(2, 12), np.linspace(0, 1, 30)
    emulator = emulate.fit(x, x[:, :1] + x[:, 1:] * times, kernel="matern52", layout="field")
    observed = 0.5 + 0.5 * times + 0.3 * (np.arange(30) == 17)
    posterior = emulate.calibrate(emulator, observed, observation_sd=0.15, chains=2, draws=400)
    some, none = (emulate.history_match(emulator, observed, observation_sd=sd, samples=100) for sd in (0.15, 0.01))
    assert some.share > none.share == 0
    for result in posterior, some, none:
        assert "8 of the 30 measurements" in str(result)
        table = [part for part in result.sections() if isinstance(part, pd.DataFrame)][-1]
        assert len(table) == 8 and (result is some or posterior.fit.index[17] in table.index)
        assert len(result.to_dict()["measurements"]) == 30


def test_the_probability_of_a_category():
    space = designs.Space({"t": (0, 1), "kind": ["p", "q", "r"]})
    x = designs.sobol(space, 32)
    emulator = emulate.fit(x, x.t + x.kind.map({"p": 0, "q": 1, "r": 5}), space=space, kernel="gaussian")
    result = emulate.calibrate(emulator, {"y": 1.05}, observation_sd=0.1)
    expected = {"p": stats.norm.cdf(-0.5), "q": stats.norm.cdf(0.5), "r": 0}
    assert result.level_probabilities["kind"] == pytest.approx(expected, abs=0.04)
    assert result.plot().axes


def test_a_value_far_outside_the_runs_is_refused(line):
    with pytest.raises(emulate.InputError, match="far outside anything simulated: y is 900"):
        emulate.calibrate(line, {"y": 900}, observation_sd=1)


def test_intervals_follow_the_level(line):
    result = emulate.calibrate(line, {"load": LOADS, "y": LOADS}, observation_sd=0.2, draws=400, level=0.5)
    for table, level in (result.summary(), 0.5), (result.summary(0.95), 0.95):
        np.testing.assert_allclose(table.high - table.low, 2 * stats.norm.ppf(0.5 + level / 2) * table.sd, rtol=0.1)
    predicted = result.predict()
    np.testing.assert_allclose(predicted.y_high - predicted.y_low, 1.349 * predicted.y_sd, rtol=0.15)
    assert "50% intervals" in str(result)
    with pytest.raises(emulate.InputError, match="level"):
        emulate.calibrate(line, {"load": LOADS, "y": LOADS}, observation_sd=0.2, level=95)


def test_an_integer_that_is_pinned_down_has_no_width():
    space = designs.Space({"count": designs.Integer(1, 3), "idle": (0, 1)})
    x = designs.sobol(space, 16)
    emulator = emulate.fit(x, x["count"] + 0.01 * np.sin(5 * x.idle), space=space, kernel="matern52")
    summary = emulate.calibrate(emulator, 2.0, observation_sd=0.1).summary()
    assert summary["width / prior"].tolist() == pytest.approx([0, 1], abs=0.05)
    assert (summary["R-hat"] < 1.02).all()


@pytest.mark.parametrize(("error", "is_held"), [(0.3, True), (0.001, False)])
def test_the_emulators_sd_is_held_only_where_it_cannot_matter(monkeypatch, error, is_held):
    x = np.linspace(0, 1, 9)[:, None]
    emulator, grid = emulate.fit(x, np.exp(2 * x[:, 0]), kernel="matern32"), np.linspace(0, 1, 20_001)
    prediction = emulator.predict(grid[:, None])
    weights = stats.norm.pdf(3.0, prediction.mean, np.hypot(prediction.sd, error))
    monkeypatch.setattr(calibration, "_MANY_RUNS", 5)
    result = emulate.calibrate(emulator, 3.0, observation_sd=error)
    assert result.draws.x1.std() == pytest.approx(np.sqrt(np.cov(grid, aweights=weights)), rel=0.1)
    sd = calibration._emulation(result.unknowns, result.measured, True, np.random.default_rng(0))(grid[:, None])[1]
    assert (np.ptp(sd) == 0) == is_held
