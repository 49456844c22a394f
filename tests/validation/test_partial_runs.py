"""Validation, the report and the analyses, when runs lack some of their outputs."""

import json

import numpy as np
import pandas as pd
import pytest

import designs
import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning", "error::RuntimeWarning")

SPACE = designs.Space({"a": (0, 1), "b": (0, 1)})
X, CHECK = designs.sobol(SPACE, 32), SPACE.sample(40, seed=1)


def simulate(x):
    energy = (np.exp(x["a"] * x["b"]) + 0.3 * np.sin(6 * x["b"])).mask(x["a"] > 0.6)
    return pd.DataFrame({"stress": np.sin(5 * x["a"]) + x["b"] ** 2, "energy": energy})


def curves(x, ends):
    times = np.arange(24)
    values = np.exp(-np.outer(1 + 2 * x["a"], times / 24)) * np.cos(np.outer(2 + 4 * x["b"], times / 24))
    return pd.DataFrame(np.where(times < ends[:, None], values, np.nan), x.index, [f"u_{at}" for at in times])


@pytest.fixture(scope="module")
def em():
    return emulate.fit(X, simulate(X), kernel="matern52", space=SPACE)


def test_each_output_is_tested_on_the_runs_that_have_it(em):
    y = simulate(CHECK)
    v, errors = emulate.validate(em, CHECK, y), y - em.mean(CHECK, quiet=True)
    np.testing.assert_allclose(v.errors, errors, atol=1e-12)
    np.testing.assert_allclose(v.rmse, np.sqrt((errors**2).mean()))
    has = y["energy"].notna()
    own, covariance = errors["energy"][has].to_numpy(), em.covariance(CHECK[has], "energy")
    assert v["energy"].mahalanobis.distance == pytest.approx(own @ np.linalg.solve(covariance, own), rel=1e-3)
    assert v.mahalanobis.expected.tolist() == [40, has.sum()]
    assert v["energy"].rows.tolist() == np.flatnonzero(has).tolist()
    assert sorted(v["energy"].pivoted_errors.index) == CHECK.index[has].tolist()
    assert "For energy, that means the runs that have a value" in v.decision.reason
    assert v.repaired().runs.partial.sum() == (X["a"] > 0.6).sum() + (~has).sum()


def test_an_output_that_no_validation_run_has_is_untested(em, tmp_path):
    check = CHECK[CHECK["a"] > 0.6]
    v = emulate.validate(em, check, simulate(check), tolerance=10)
    assert v.decisions["energy"] == "untested" != v.decisions["stress"] and v.failed and not v.within_tolerance
    assert "For energy: too few runs have a value of it" in str(v) and "nan" not in v.decision.reason
    json.dumps(v.to_dict())
    emulate.write_report(tmp_path / "report.html", em, v)
    assert "Where &#39;energy&#39; is missing" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("folds", [3, "loo"])
def test_the_emulators_own_runs_test_each_output_where_they_have_it(em, folds):
    v = emulate.validate(em, folds=folds, workers=1)
    assert v.errors.isna().equals(simulate(X).isna())
    assert (v.rmse < 0.1).all() and (v.coverage > 0.7).all()


def test_cross_validation_goes_on_when_a_fold_takes_an_outputs_last_spare_run():
    y = simulate(X)
    y.iloc[np.flatnonzero(y["energy"].notna())[4:], 1] = np.nan
    v = emulate.validate(emulate.fit(X, y, kernel="matern52"), folds=3, workers=1)
    assert v.decisions["energy"] == "untested" and v.errors["stress"].notna().all()


def test_a_curve_is_tested_as_far_as_the_runs_go():
    ends = np.random.default_rng(0).integers(8, 25, 40)
    em = emulate.fit(X, curves(X, np.where(np.arange(32) % 2, 24, ends[:32])), kernel="matern52", layout="field")
    y = curves(CHECK, np.minimum(ends, 22))
    v, (low, high) = emulate.validate(em, CHECK, y), em.predict(CHECK, quiet=True).interval()
    inside = ((low <= y) & (y <= high)).iloc[:, 1:22]
    assert v.field.pooled.coverage == pytest.approx(inside.sum().sum() / y.iloc[:, 1:22].count().sum())
    assert v.decisions["u_23"] == "use with care" and "Too few runs got this far" in v.decisions["u_23"].reason
    assert not v.failed and "nan" not in str(v).replace("NaN", "")
    assert len(v.plot_runs().axes) == 6


def test_repair_widens_the_error_bars_of_every_stage():
    em = emulate.fit(X, curves(X, np.where(np.arange(32) % 2, 24, 12)), kernel="matern52", layout="field")
    record = emulate.validate(em, folds="loo").recorded().validation
    wider = emulate.validation.repair.carrying(em, record, [4.0])
    np.testing.assert_allclose(wider.predict(CHECK).sd, 2 * em.predict(CHECK).sd, rtol=1e-6, atol=1e-12)


def test_an_optimum_may_lie_where_only_other_outputs_are_missing(em):
    assert emulate.optimize(em, "stress").point["a"].iloc[0] > 0.85
    assert emulate.optimize(em, "stress", limits={"energy": (None, 10)}).point["a"].iloc[0] < 0.65


def test_next_runs_go_where_the_outputs_asked_for_can_be_had(em):
    assert emulate.next_runs(em, 6, outputs="energy")["a"].max() < 0.7
    assert emulate.next_runs(em, 6, outputs="stress")["a"].max() > 0.7


def test_uncertainty_counts_the_failures_of_its_own_outputs(em):
    assert emulate.uncertainty(em, outputs="stress").failure_probability == 0
    assert emulate.uncertainty(em, outputs="energy").failure_probability == pytest.approx(0.4, abs=0.08)


def test_history_matching_uses_the_runs_that_have_the_measured_output(em):
    truth = pd.DataFrame({"a": [0.9], "b": [0.3]})
    match = emulate.history_match(em, {"stress": simulate(truth)["stress"].iloc[0]}, observation_sd=0.02)
    assert not any("fail" in note for note in match.notes) and match.design(5)["a"].max() > 0.7
