import json
import pickle

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.validation.verdict.error_bars import Risk


@pytest.mark.parametrize("count", [15, 200])
@pytest.mark.parametrize(
    ("scale", "verdict", "words"), [(1, "valid", "hold"), (3, "invalid", "Do not use"), (0.2, "invalid", "too wide")]
)
def test_too_much_and_too_little_confidence_are_caught(em, own_runs, count, scale, verdict, words):
    v = emulate.validate(em, *own_runs(count, scale))
    assert v.verdict == verdict
    assert words in v.verdict.headline
    assert ("Likely cause" in v.verdict.findings) == (scale != 1)
    assert v.failed == (scale > 1)


def test_intervals_that_hold_point_by_point_are_not_condemned(em, own_runs):
    x, y = own_runs(600, 0.8)
    v = emulate.validate(em, x, y + 0.3 * em.predict(x).sd * np.random.default_rng(0).standard_normal(len(x)))
    assert v.mahalanobis.p_value < 1e-6
    assert v.verdict == "suspect"
    assert "point by point" in v.verdict.headline
    assert "late pivoted errors" in v.verdict.findings["Likely cause"]


def test_many_runs_do_not_condemn_leave_one_out_for_a_trifle():
    rng = np.random.default_rng(0)
    x, noise = rng.random(1500), rng.uniform(-1, 1, 1500) + 0.25 * rng.standard_normal(1500)
    v = emulate.validate(emulate.fit(x, 3 * x + noise, kernel="matern52", noise="estimate", lengths=1.0), folds="loo")
    assert v.diagnostics[0].p_value < 0.001 and 0.95 < v.coverage < 0.99
    assert v.verdict == "suspect"


def test_causes_follow_the_pattern(em, own_runs):
    x, y = own_runs(100)
    errors, sd = y - em.mean(x), em.predict(x).sd
    patterns = {
        "row 17": 40 * sd * (x.index == 17),
        "too low": 5 * sd,
        "high values of b": 12 * errors * (x["b"] > 0.5),
    }
    for words, change in patterns.items():
        assert words in emulate.validate(em, x, y + change).verdict.findings["Likely cause"]


def test_misses_in_one_region_suggest_splitting_the_regimes(em, own_runs):
    x, y = own_runs(100)
    jump, bias = (emulate.validate(em, x, y + change) for change in (1.0 * (x["b"] > 0.7), 5 * em.predict(x).sd))
    assert jump.verdict.findings["What to do"].count("emulate.classify") == 1
    assert "classify" not in bias.verdict.findings["What to do"]


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_runs_in_other_units_are_doubted_before_anything_is_added(em, own_runs):
    x, y = own_runs(40)
    inputs, outputs = emulate.validate(em, x.assign(b=x["b"] + 273), y + 273), emulate.validate(em, x, 1000 * (y + 2))
    assert "most of all in b" in inputs.verdict.findings["Evidence"]
    for v in (inputs, outputs):
        assert "units. If so, fit again" in v.verdict.findings["What to do"]
        assert "classify" not in v.verdict.findings["What to do"]


def test_tolerance_is_a_separate_finding(em, own_runs):
    x, y = own_runs(20)
    rmse = np.sqrt(np.mean((y - em.mean(x)) ** 2))
    assert emulate.validate(em, x, y).within_tolerance is None
    assert emulate.validate(em, x, y, tolerance={"f": 1.001 * rmse}).within_tolerance is True
    missed = emulate.validate(em, x, y, tolerance=f"{99.9 * rmse / np.ptp(em.runs.y)}%")
    assert (missed.verdict, missed.within_tolerance, missed.failed) == ("valid", False, True)
    assert "tolerance is missed" in missed.verdict.headline


@pytest.mark.parametrize("tolerance", [0, "tight", {"g": 1}, [1, 2]])
def test_bad_tolerances(em, tolerance):
    with pytest.raises(emulate.InputError, match="tolerance"):
        emulate.validate(em, tolerance=tolerance)


def test_one_bad_output_among_several_is_named(em, own_runs):
    (x, good), (_, bad), runs = own_runs(20), own_runs(20, 4), em.runs
    outputs = pd.DataFrame({"good": runs.y["f"], "bad": runs.y["f"], "flat": 7.0})
    several = emulate.fit(runs.x, outputs, kernel="matern32", lengths=0.4)
    v = emulate.validate(several, x.assign(bad=bad, good=good, flat=7.0))
    assert v.verdicts == {"good": "valid", "bad": "invalid", "flat": "valid"}
    assert v.verdict == "invalid"
    assert v.verdict.headline.startswith("For bad:")
    assert v["good"].rmse == v.rmse["good"] == pytest.approx(emulate.validate(em, x, good).rmse)
    assert v.standardized_errors.shape == v.pivoted_errors.shape == (20, 3)
    assert json.loads(json.dumps(v.to_dict()))["outputs"]["bad"]["mahalanobis"]["distance"] == pytest.approx(16 * 20)


def test_bars_that_are_too_wide_are_invalid_but_safe_to_use(em, own_runs):
    verdict = emulate.validate(em, *own_runs(15, 0.2)).verdict
    assert (verdict, verdict.risk, verdict.to_dict()["risk"]) == ("invalid", Risk.CAUTIOUS, "cautious")
    assert "use the emulator" in verdict.findings["What to do"]
    too_rough = emulate.validate(em, *own_runs(15, 0.2), tolerance=1e-9).verdict
    assert "use the emulator" not in too_rough.findings["What to do"]


def test_wide_bars_of_one_output_do_not_hide_narrow_bars_of_another(em, own_runs):
    (x, wide), (_, narrow), runs = own_runs(15, 0.2), own_runs(15, 1.7), em.runs
    outputs = pd.DataFrame({"wide": runs.y["f"], "narrow": runs.y["f"]})
    v = emulate.validate(
        emulate.fit(runs.x, outputs, kernel="matern32", lengths=0.4), x.assign(wide=wide, narrow=narrow)
    )
    assert v.verdicts == {"wide": "invalid", "narrow": "suspect"}
    assert (v.verdict, v.verdict.risk) == ("invalid", Risk.DOUBTFUL)
    assert "For narrow: the error bars may be too narrow" in v.verdict.headline
    assert "use the emulator" not in v.verdict.findings["What to do"]
    assert v.worst(1) == ["narrow"]


def test_a_verdict_survives_pickling(em, own_runs):
    verdict = emulate.validate(em, *own_runs(10)).verdict
    assert pickle.loads(pickle.dumps(verdict)).reasons == verdict.reasons
