import numpy as np
import pandas as pd
import pytest

import designs
import emulate


def twist(x):
    a, b, c = np.asarray(x, dtype=float).T
    return a + b**2 + np.exp(c) + 8 * (a - 0.5) * (b - 0.5)


def validated(x, space=None, **options):
    return emulate.validate(emulate.fit(x, twist(x), kernel="matern52", space=space), **options)


STAR = np.unique([np.where(np.arange(3) == i, at, 0.5) for i in range(3) for at in np.linspace(0, 1, 7)], axis=0)


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (designs.factorial(3, levels=2), {}, "too few levels of x1, x2 and x3"),
        (designs.factorial(3, levels=3), {}, "too few levels"),
        (STAR, {}, "no run moves x1 and x2 together"),
        (designs.factorial(3, levels=4), {"folds": "loo"}, "leave-one-out"),
    ],
)
def test_a_design_that_cannot_test_itself_says_so(x, options, cause):
    v = validated(x, tolerance=100, **options)
    assert (v.decision, v.failed, v.within_tolerance) == ("untested", True, False)
    assert np.isnan(v.rmse) and np.isnan(v.q2) and cause in v.decision.reason
    assert "nan" not in " ".join(v.verdict.paragraphs()).split()
    check = v.design()
    assert emulate.validate(v.emulator, check, twist(check)).rmse > 0


def test_a_fold_lacks_the_whole_level_that_it_predicts():
    x = designs.factorial(3, levels=4)
    held_out = validated(x).evidence
    assert sorted(np.concatenate(held_out.folds)) == list(range(len(x)))
    for scored, left_out in zip(held_out.folds, held_out.left_out, strict=True):
        rest = np.delete(x, left_out, axis=0)
        for run in x[scored]:
            assert set(run) <= {0.0, 1.0} or not (rest == run).any(axis=0).all()


def test_a_grid_does_not_flatter_an_emulator_that_is_exact_at_its_levels():
    x, new = designs.factorial(3, levels=4), np.random.default_rng(0).random((1000, 3))
    em = emulate.fit(x, twist(x))
    assert emulate.validate(em).rmse > 0.5 * np.sqrt(np.mean((em.mean(new) - twist(new)) ** 2))


def test_a_level_that_the_trend_needs_is_not_held_out():
    x = designs.factorial(3, levels=4)
    em = emulate.fit(x, twist(x), kernel="matern52", trend=lambda at: np.asarray(at)[:, :1] ** [1, 2, 3])
    assert "too few levels of x1 to" in emulate.validate(em).decision.reason


def test_a_switch_has_nothing_between_its_levels():
    x = pd.DataFrame(designs.sobol(3, 32), columns=["a", "b", "on"]).assign(on=np.arange(32) % 2)
    assert validated(x, folds=3).decision != "untested"
    assert validated(x.assign(on=0.2 + 0.5 * x["on"]), folds=3).decision == "untested"
    assert validated(x, dict.fromkeys(x, (0, 1)), folds=3).decision == "untested"


def test_validation_runs_at_the_same_levels_test_only_those():
    x = np.random.default_rng(0).permutation(designs.factorial(3, levels=5))
    em = emulate.fit(x[:95], twist(x[:95]), kernel="matern52")
    decision = emulate.validate(em, x[95:], twist(x[95:]), tolerance=10).decision
    assert decision == "use with care" and "between the levels" in decision.reason


def test_a_category_that_is_written_as_switches_can_be_tested():
    x = pd.DataFrame({"a": np.linspace(0, 1, 30), "steel": np.arange(30) % 3 == 0, "tin": np.arange(30) % 3 == 1}) * 1
    assert validated(x, folds=3).decision != "untested"


@pytest.mark.filterwarnings("ignore:In the runs")
def test_new_runs_keep_to_an_exact_tie():
    x = pd.DataFrame(np.random.default_rng(0).dirichlet([2, 2, 2], 30), columns=["a", "b", "c"])
    np.testing.assert_allclose(validated(x, folds="loo").design().sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:In the runs")
def test_correlated_runs_do_not_vouch_for_the_combinations_that_they_lack():
    x, new = np.random.default_rng(0).random((2, 1000, 3))
    x = np.column_stack([x[:30, 0], x[:30, 0] + 0.2 * x[:30, 1], x[:30, 2]])
    v = validated(x)
    true = np.sqrt(np.mean((v.emulator.mean(new, quiet=True) - twist(new)) ** 2))
    assert v.held_out_rmse < true / 3 and v.decision == "untested" and "move together" in v.decision.reason
    assert v.design().corr().abs().loc["x1", "x2"] < 0.5
