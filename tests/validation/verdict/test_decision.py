import pickle

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import designs
import emulate
from emulate.report.parts import Picture
from emulate.validation.plots.output import DECISION_MARKS

ORDER = ["use", "use with care", "untested", "do not use"]
VERDICTS = ["valid", "suspect", "invalid"]


def test_a_tolerance_must_hold_across_the_rmses_interval(em, own_runs):
    x, y = own_runs(20)
    low, high = emulate.validate(em, x, y).rmse_interval
    rmse = np.sqrt(np.mean((y - em.mean(x)) ** 2))
    assert low < rmse < high
    for tolerance, decision in {0.99 * rmse: "do not use", 0.99 * high: "use with care", 1.01 * high: "use"}.items():
        v = emulate.validate(em, x, y, tolerance=tolerance)
        assert (v.decision, v.failed) == (decision, decision == "do not use")
        assert str(v).startswith(f"{decision.upper()}. The RMSE")


def test_the_interval_holds_the_true_rmse(em, simulator, points):
    many = points(20_000, 99)
    true = np.sqrt(np.mean((em.mean(many, quiet=True) - simulator(many)) ** 2))
    checks = [points(20, seed) for seed in range(1, 41)]
    low, high = np.transpose([emulate.validate(em, x, simulator(x)).rmse_interval for x in checks])
    assert np.mean((low < true) & (true < high)) >= 0.85 and np.median(high / low) < 8


@pytest.mark.parametrize(("ripple", "decision"), [(0.0, "use"), (0.45, "use with care"), (5.0, "do not use")])
def test_without_a_tolerance_the_share_explained_decides(ripple, decision):
    def simulator(x):
        return 3 * x[:, 0] + ripple * np.sin(300 * x[:, 0] + 211 * x[:, 1])

    x, check = designs.sobol(2, 32), designs.sobol(2, 64, seed=1)
    v = emulate.validate(emulate.fit(x, simulator(x)), check, simulator(check))
    assert v.decision == decision and "of the variation" in v.decision.reason


@pytest.mark.parametrize(("slope", "decision"), [(3.0, "use"), (0.0, "do not use")])
def test_noise_is_not_held_against_an_emulator_nor_counted_for_it(slope, decision):
    rng = np.random.default_rng(0)
    x = rng.random(500)
    y = slope * x + rng.standard_normal(500)
    v = emulate.validate(emulate.fit(x[:300], y[:300], kernel="matern52", noise="estimate"), x[300:], y[300:])
    assert v.q2 < 0.55 and v.decision == decision


def test_narrow_bars_are_given_their_factor_and_wide_ones_pass(em, own_runs):
    narrow, wide = (emulate.validate(em, *own_runs(200, scale), tolerance=10) for scale in (3, 0.2))
    assert (narrow.decision, wide.decision, wide.verdict, wide.failed) == ("do not use", "use", "invalid", False)
    factor = np.quantile(np.abs(narrow.standardized_errors), 0.95) / 2
    stated = float(narrow.decision.reason.partition("factor of about ")[2].partition(",")[0])
    assert stated == pytest.approx(factor, rel=0.05)
    assert "too narrow" in emulate.validate(em, *own_runs(200, 3), tolerance=1e-9).decision.reason


def test_every_output_that_fails_is_named(em, own_runs):
    (x, sound), (_, narrow), runs = own_runs(20), own_runs(20, 4), em.runs
    several = emulate.fit(runs.x, pd.DataFrame(dict.fromkeys("pqr", runs.y["f"])), kernel="matern32", lengths=0.4)
    reason = emulate.validate(
        several, x.assign(p=sound, q=narrow, r=sound), tolerance={"p": 1e-9, "q": 9}
    ).decision.reason
    assert reason.startswith("For p: the RMSE") and "the same for q," in reason


def test_twenty_runs_inside_their_intervals_outweigh_the_joint_test(em):
    x = pd.DataFrame({"a": np.linspace(0.3, 0.5, 20), "b": 0.5})
    v = emulate.validate(em, x, em.mean(x) + em.predict(x).sd * (-1) ** np.arange(20), tolerance=1)
    assert v.mahalanobis.p_value < 1e-6 and v.coverage == 1
    assert (v.decision, v.verdict) == ("use", "suspect")


def test_thin_evidence_earns_no_more_than_care(em, own_runs):
    for v in (emulate.validate(em, *own_runs(5), tolerance=10), emulate.validate(em, folds="loo", tolerance=10)):
        assert v.decision == "use with care"
    assert pickle.loads(pickle.dumps(v)).decision.reason == v.decision.reason


def test_runs_that_crowd_the_training_runs_do_not_flatter():
    x = designs.maximin(8, 40)
    em = emulate.fit(x, np.sin(3 * x).prod(axis=1), kernel="matern52")
    check = designs.validation(8, x, 24, near=12)
    v = emulate.validate(em, check, np.sin(3 * check).prod(axis=1))
    assert v.rmse == pytest.approx(np.sqrt(np.mean(v.errors[:12] ** 2)), rel=0.05) and v.rmse > 1.2 * v.held_out_rmse
    close = emulate.validate(em, check[12:], np.sin(3 * check[12:]).prod(axis=1), tolerance=10)
    assert close.decision != "use"


def test_a_constant_output_in_a_field_is_exact(points):
    x, times = points(20, 0), np.linspace(0, 1, 25)
    y = pd.DataFrame(np.sin(np.outer(x["a"] + x["b"], 3 * times))).add_prefix("level_")
    table = emulate.validate(emulate.fit(x, y, kernel="matern52", layout="field"), folds=3).to_frame()
    assert table["error_bars"].eq("exact").tolist() == [True] + [False] * 24


KINDS = {
    "one": ["p"],
    "several": ["p", "q", "r", "s"],
    "curve": [f"gain_{step}" for step in range(14)],
    "both": ["p", "q", *(f"gain_{step}" for step in range(14))],
}


@pytest.mark.parametrize("kind", KINDS)
def test_headline_tables_marks_and_exit_status_cannot_disagree(em, own_runs, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(Picture, "__init__", lambda self, *_: vars(self).update(source="", caption="", inches=1))
    names, rng, seen = KINDS[kind], np.random.default_rng(0), set()
    runs = pd.DataFrame(dict.fromkeys(names, em.runs.y["f"]))
    several = emulate.fit(em.runs.x, runs, kernel="matern32", lengths=0.4, layout="separate")
    for trial in range(16):
        count, odd = rng.choice([8, 20, 40]), rng.choice([0.2, 1.0, 1.6, 2.2, 4.0])
        scales = np.where(rng.random(len(names)) < 0.6, odd, 1.0)
        x = own_runs(count, seed=trial + 1)[0]
        y = pd.DataFrame(
            {name: own_runs(count, scale, trial + 1)[1] for name, scale in zip(names, scales, strict=True)}
        )
        v = emulate.validate(several, x, y, tolerance=[None, 1.0, {names[-1]: 0.05}][trial % 3])
        table, data = v.to_frame(), v.to_dict()
        assert v.decisions == table["decision"].to_dict() == {name: v[name].decision for name in names}
        assert v.verdicts == table["verdict"].to_dict() == {name: v[name].verdict for name in names}
        assert v.decision == data["decision"] == max(table["decision"], key=ORDER.index)
        assert v.decision == max((each["decision"] for each in data["outputs"].values()), key=ORDER.index)
        assert v.verdict == data["verdict"] == max(table["verdict"], key=VERDICTS.index)
        assert v.failed == data["failed"] == (v.decision == "do not use")
        assert v.failed or not (v.within_tolerance is False or "too narrow" in set(table["error_bars"]))
        assert str(v).startswith(f"{v.decision.upper()}. ")
        if v.decision not in seen:
            seen.add(v.decision)
            emulate.write_report(tmp_path / "report.html", several, v)
            page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
            stamps = [each.text for each in page.select(".decision strong, .badge")]
            assert stamps[0] == max(stamps, key=ORDER.index) == v.decision
            marks = {line.get_label() for line in v.plot().axes[0].lines} & DECISION_MARKS.keys()
            assert kind == "one" or max({"use", *marks}, key=ORDER.index) == v.decision
    assert seen == {"use", "use with care", "do not use"}
