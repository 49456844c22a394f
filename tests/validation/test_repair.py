import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.validation import repair

pytestmark = pytest.mark.filterwarnings("ignore:Outside the range")


def coverage(emulator, x, y):
    low, high = emulator.predict(x, quiet=True).interval()
    return np.mean((np.asarray(low) <= np.asarray(y)) & (np.asarray(y) <= np.asarray(high)), axis=0)


def test_a_repair_adds_the_runs_and_makes_the_bars_hold(em, simulator, points, tmp_path):
    def rougher(x):
        return (simulator(x) + 0.5 * np.sin(40 * x["a"] + 25 * x["b"])).rename("f")

    check, new = points(30, 1), points(1000, 2)
    v = emulate.validate(em, check, rougher(check), tolerance=2)
    v.repaired().save(tmp_path / "model.emu")
    repaired = emulate.load(tmp_path / "model.emu")
    assert v.decision == "do not use" and coverage(em, new, rougher(new)) < 0.6
    assert len(repaired.runs.x) == 70 and repaired.runs.x.index.is_unique
    assert coverage(repaired, new, rougher(new)) > 0.85
    assert repaired.validation.decision == "do not use" and not repaired.validation.failed
    assert "learned from 30 more runs" in str(emulate.uncertainty(repaired)).replace("\n", " ")
    assert em.validation is None and "carries no validation" in str(emulate.optimize(em))


@pytest.mark.parametrize("options", [{}, {"noise": "estimate"}])
def test_widening_gives_the_factor_that_it_states(points, options):
    x, new = points(40, 0), points(200, 1)
    y = (np.sin(3 * x["a"]) + x["b"] + 0.5 * np.exp(-200 * ((x - 0.5) ** 2).sum(axis=1))).rename("f")
    em = emulate.fit(x, y, kernel="matern52", **options)
    record = repair.ValidationRecord("use", "", "")
    wider = repair.carrying(em, record, repair._inflations(em, record, x, np.array([3.0])))
    before, after = (each.predict(new, quiet=True) for each in (em, wider))
    np.testing.assert_allclose(after.mean, before.mean)
    assert np.median(after.sd / before.sd) == pytest.approx(3, rel=0.25)


def test_a_sound_emulator_is_not_widened(em, own_runs):
    x, y = own_runs(20)
    repaired = emulate.validate(em, x, y).repaired()
    np.testing.assert_allclose(repaired.predict(x + 0.01).sd, em.update(x, y).predict(x + 0.01).sd)


def test_a_field_is_widened_too(points):
    x, check, new, times = points(20, 0), points(30, 1), points(300, 2), np.linspace(1, 2, 25)

    def curves(x, ripple):
        return pd.DataFrame(np.sin(np.outer(x["a"] + x["b"], times)) + ripple * np.sin(40 * x[["a"]].to_numpy()))

    em = emulate.fit(x, curves(x, 0.0), kernel="matern52", layout="field")
    repaired = emulate.validate(em, check, curves(check, 0.05)).repaired()
    assert coverage(em, new, curves(new, 0.05)).mean() < 0.3 < 0.85 < coverage(repaired, new, curves(new, 0.05)).mean()


def test_analyses_warn_of_a_failure_that_still_stands(em, own_runs):
    failed = emulate.validate(em, *own_runs(20), tolerance=1e-9).repaired()
    analyses = [
        emulate.optimize,
        emulate.sensitivity,
        lambda model: emulate.history_match(model, {"f": 1.0}, observation_sd=0.1, samples=100),
        lambda model: emulate.abc(model, {"f": 1.0}, threshold=0.5, draws=100),
        lambda model: emulate.calibrate(model, {"f": 1.0}, observation_sd=0.5, draws=400),
    ]
    for analyse in analyses:
        with pytest.warns(emulate.EmulatorWarning) as caught:
            result = analyse(failed)
        assert any("DO NOT USE" in str(each.message) for each in caught)
        assert result.sections()[-1] == str(failed.validation) and result.to_dict()["validation"]["failed"]


def test_a_later_fit_keeps_the_record_but_not_the_mending(em, own_runs):
    repaired = emulate.validate(em, *own_runs(20, 4), tolerance=10).repaired()
    assert not repaired.validation.failed and not repaired.update(*own_runs(3, seed=5), refit=False).validation.failed
    assert repaired.update(*own_runs(3, seed=5)).validation.failed


@pytest.mark.filterwarnings("ignore:Set aside as failed")
def test_failed_runs_are_added_and_repeats_are_not(em, own_runs):
    x, y = own_runs(12)
    table = pd.concat([x.assign(f=y.mask(y.index == 3)), em.runs.x[:2].assign(f=em.runs.y["f"])], ignore_index=True)
    runs = emulate.validate(em, table).repaired().runs
    assert (len(runs.x), runs.failed.sum()) == (52, 1) and runs.x.index.is_unique
    with pytest.raises(emulate.InputError, match="cannot be joined"):
        emulate.validate(em, table.assign(f=table["f"] + 1)).repaired()


def test_runs_that_seem_to_come_from_another_simulator_leave_a_warning(em, own_runs):
    x, y = own_runs(20)
    assert emulate.validate(em, x, y + 2, tolerance=10).repaired().validation.failed
