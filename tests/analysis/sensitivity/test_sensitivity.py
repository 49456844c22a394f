import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import designs
import emulate
from emulate.analysis.sensitivity import estimation as sensitivity_module
from emulate.cli.common import json_text

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

CIRCLE = designs.Space(dict.fromkeys("abc", (-np.pi, np.pi)))
NORMAL = designs.Space(dict.fromkeys("abc", stats.norm()))
SLOPES = np.array([1.0, 2.0, 0.5])


def ishigami(x):
    return np.sin(x["a"]) * (1 + 0.1 * x["c"] ** 4) + 7 * np.sin(x["b"]) ** 2


@pytest.fixture(scope="module")
def wavy():
    x = designs.maxpro(CIRCLE, 150, seed=1)
    return emulate.sensitivity(emulate.fit(x, ishigami(x) + 1e6), CIRCLE, groups={"ac": ["a", "c"], "bc": ["b", "c"]})


@pytest.fixture(scope="module")
def plane():
    x = 2 * NORMAL.sample(20, seed=0)
    return emulate.fit(x, x @ SLOPES, kernel="gaussian", trend="linear")


def test_ishigami_with_an_offset_gives_the_analytic_indices(wavy):
    a, b, ac = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    expected = {
        "first_order": [a, b, 0],
        "total": [a + ac, b, ac],
        "pairs": [0, ac, 0],
        "group_first_order": [a + ac, b],
        "group_total": [a + ac, b + ac],
    }
    for kind, parts in expected.items():
        table = getattr(wavy, kind)
        np.testing.assert_allclose(table["estimate"], np.array(parts) / (a + b + ac), atol=0.002)
        assert list(table) == ["estimate", "low", "high"]
        assert (table["low"] <= table["estimate"]).all() and (table["high"] - table["low"]).between(1e-7, 0.01).all()
    assert wavy.variance["estimate"] == pytest.approx(a + b + ac, rel=0.003)


def test_main_effects_and_interactions_match_their_formulas(wavy):
    curve, joint, pure = wavy.main_effect("b"), wavy.joint_effect("a", "c"), wavy.interaction("a", "c")
    np.testing.assert_allclose(curve["estimate"] - 1e6, 7 * np.sin(curve.index) ** 2, atol=0.03)
    assert (curve["high"] > curve["low"]).all()
    a, c = np.meshgrid(joint.index, joint.columns, indexing="ij")
    assert np.std(joint.to_numpy() - 1e6 - 3.5 - np.sin(a) * (1 + 0.1 * c**4)) < 0.05
    assert np.abs(pure.to_numpy() - 0.1 * np.sin(a) * (c**4 - np.pi**4 / 5)).mean() < 0.03


def test_it_prints_plots_and_gives_json(wavy):
    assert "a with c" in str(wavy) and "<table" in wavy._repr_html_()
    assert json.loads(json_text(wavy.to_dict()))["total"]["a"] == wavy.total.loc["a"].to_dict()
    assert wavy.plot_interactions(units={"a": "rad"}).axes[0].get_xlabel() == "a (rad)"
    assert [ax.get_xlabel() for ax in wavy.plot().axes[1:]] == ["a", "b", "c"]


def test_intervals_agree_with_brute_force_on_paths():
    x = designs.latin_hypercube(CIRCLE, 60, seed=0)
    em = emulate.fit(x, ishigami(x), kernel="matern52")
    paths = em.paths(800, seed=1)
    found = sum(emulate.sensitivity(em, CIRCLE, seed=seed).total for seed in range(4)) / 4  # the ends are random too
    brute = stats.sobol_indices(func=lambda u: paths(u.T), n=2048, dists=[stats.uniform(-np.pi, 2 * np.pi)] * 3, rng=0)
    low, high = np.quantile(brute.total_order, [0.025, 0.975], axis=0)
    np.testing.assert_allclose(found["high"], high, atol=0.2 * (high - low).max())
    assert (found["low"] < low + 0.2 * (high - low)).all()
    assert (found["high"] - found["low"] < 1.7 * (high - low)).all()


def test_categories_counts_and_skewed_inputs():
    space = {"k": ["p", "q", "r"], "n": stats.binom(4, 0.3), "z": stats.lognorm(0.5), "held": 2.0}
    x = designs.maxpro(designs.Space(space | {"n": designs.Integer(0, 4), "z": designs.LogRange(0.1, 10)}), 45, seed=0)
    y = x["k"].map({"p": 0.0, "q": 3.0, "r": 1.0}) + x["n"] + 2 * np.log(x["z"])
    found = emulate.sensitivity(emulate.fit(x, y, space=space), space)
    parts = np.array([np.var([0, 3, 1]), 4 * 0.3 * 0.7, 1.0, 0.0])
    np.testing.assert_allclose(found.first_order["estimate"], parts / parts.sum(), atol=0.002)
    np.testing.assert_allclose(found.main_effect("k")["estimate"][["p", "q", "r"]], [1.2, 4.2, 2.2], atol=0.02)
    assert [label.get_text() for label in found.plot_main_effects(["k"]).axes[0].get_xticklabels()] == list("pqr")


@settings(max_examples=3)
@given(st.lists(st.floats(0.05, 3.0), min_size=3, max_size=3))
def test_a_plane_has_the_shares_of_its_terms(plane, sds):
    found = emulate.sensitivity(plane, {name: stats.norm(1, sd) for name, sd in zip("abc", sds, strict=True)})
    parts = (SLOPES * sds) ** 2
    np.testing.assert_allclose(found.total["estimate"], parts / parts.sum(), atol=1e-3)


def shapley_of_plane(covariance):
    def explained(kept):
        cross = covariance[list(kept)] @ SLOPES
        return cross @ np.linalg.solve(covariance[np.ix_(kept, kept)], cross) if kept else 0.0

    gains = [
        [explained(o[: o.index(i) + 1]) - explained(o[: o.index(i)]) for i in range(3)] for o in permutations(range(3))
    ]
    return np.mean(gains, axis=0) / explained((0, 1, 2))


@pytest.mark.parametrize("form", ["pairs", "array", "table", "sample"])
def test_shapley_effects_match_the_gaussian_closed_form(plane, form):
    matrix = np.array([[1, 0.2, 0], [0.2, 1, 0.8], [0, 0.8, 1]])
    given = {
        "pairs": {"space": NORMAL, "correlation": {("a", "b"): 0.2, ("c", "b"): 0.8}},
        "array": {"space": dict.fromkeys("cba", stats.norm()), "correlation": matrix[::-1, ::-1]},
        "table": {"space": NORMAL, "correlation": pd.DataFrame(matrix, list("abc"), list("abc")).iloc[::-1]},
        "sample": {"sample": np.random.default_rng(0).multivariate_normal(np.zeros(3), matrix, 3000)},
    }
    found = emulate.sensitivity(plane, groups={"bc": ["b", "c"]}, **given[form])
    table, expected = found.shapley, shapley_of_plane(matrix)
    np.testing.assert_allclose(table["estimate"], expected, atol=0.03 if form == "sample" else 0.01)
    assert (np.abs(table["estimate"] - expected) < 0.8 * (table["high"] - table["low"])).all()
    assert found.group_shapley["estimate"]["bc"] == pytest.approx(table["estimate"][["b", "c"]].sum())
    with pytest.raises(emulate.InputError, match=r"dependent.*shapley"):
        _ = found.first_order


def test_a_constraint_makes_the_inputs_dependent(plane):
    # On the triangle a < b, y = a + 2b has variance 7/18, of which a explains 2/9 and b explains 25/72.
    space = designs.Space({"a": (0, 1), "b": (0, 1), "c": 0.0}, lambda x: x["a"] < x["b"])
    share = (2 / 9 + 7 / 18 - 25 / 72) / 2 / (7 / 18)
    np.testing.assert_allclose(emulate.sensitivity(plane, space).shapley["estimate"], [share, 1 - share, 0], atol=0.012)


def test_it_says_what_it_assumed_and_where_it_extrapolates(plane):
    with pytest.warns(emulate.EmulatorWarning, match="outside the range of the runs in 'a'"):
        notes = " ".join(emulate.sensitivity(plane, {"a": (0, 100)}).subject.notes)
    assert f"b uniform from {plane.runs.x['b'].min():.4g} to" in notes
    assert notes.startswith("As given: a uniform from 0 to 100.") and notes.count("a uniform") == 1


def test_runs_that_move_together_are_not_silently_taken_as_independent():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 40)
    with pytest.warns(emulate.EmulatorWarning, match="move together"):
        emulate.sensitivity(emulate.fit(x, x.sum(axis=1), kernel="gaussian", trend="linear"))


def test_arrays_are_matched_to_a_space_by_position_and_one_input_is_enough():
    x = np.linspace(0, 1, 8)
    found = emulate.sensitivity(emulate.fit(x, np.sin(3 * x), kernel="gaussian"), {"depth": (0, 1)})
    assert found.first_order["estimate"].tolist() == pytest.approx([1.0])
    assert "has the largest" in str(found)


def test_several_outputs_count_equally_and_a_constant_one_not_at_all():
    x = CIRCLE.sample(15, seed=0)
    y = pd.DataFrame({"big": 1e9 * x["a"], "flat": 0.1, "small": x["b"] + x["c"]})
    found = emulate.sensitivity(emulate.fit(x, y, kernel="gaussian", trend="linear"), CIRCLE)
    np.testing.assert_allclose(found.total["estimate"], [0.5, 0.25, 0.25], atol=1e-4)
    np.testing.assert_allclose(found["small"].total["estimate"], [0, 0.5, 0.5], atol=1e-4)
    assert found["flat"].total["estimate"].isna().all() and "stayed the same" in str(found["flat"])
    assert "These do not vary: flat" in str(found)
    assert found.plot().axes and found["flat"].plot().axes
    with pytest.raises(emulate.InputError, match="choose one"):
        found.main_effect("a")


@pytest.mark.parametrize("route", ["inner columns", "every column"])
def test_a_curve_along_its_length_and_overall(route, monkeypatch):
    if route == "every column":
        monkeypatch.setattr(sensitivity_module, "_MOST_IN_MATRICES", 0)
    space, t = designs.Space({"a": (-1, 1), "b": (-1, 1)}), np.linspace(0, 2, 90)
    x = designs.maxpro(space, 25, seed=0)
    y = np.outer(x["a"], t) + np.outer(x["b"], t**3) + np.outer(x["a"] * x["b"], np.sin(3 * t)) + 5
    found = emulate.sensitivity(emulate.fit(x, y, kernel="gaussian", layout="field"), space)
    parts = np.c_[t**2 / 3, t**6 / 3, np.sin(3 * t) ** 2 / 9]
    shares = parts[1:] / parts[1:].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.by_output("first_order")[1:], shares[:, :2], atol=0.002)
    np.testing.assert_allclose(found.by_output("pairs")[1:], shares[:, 2:], atol=0.002)
    np.testing.assert_allclose(found.first_order["estimate"], parts.sum(axis=0)[:2] / parts.sum(), atol=0.002)
    assert found.by_output().iloc[0].isna().all()
    between = next(at for at, name in enumerate(found.outputs) if name not in found.stations)
    np.testing.assert_allclose(
        found[found.outputs[between]].first_order["estimate"], shares[between - 1, :2], atol=0.002
    )
    assert len(str(found).splitlines()) < 40 and len(found.plot().axes) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"aa": (0, 1)}}, "'aa', which is no input"),
        ({"space": {"a": ["x", "y"]}}, "'a' is a number"),
        ({"space": dict.fromkeys("abc", 1.0)}, "Every input is fixed"),
        ({"groups": {"g": ["a", "q"]}}, "'q', which is no input"),
        ({"correlation": {("a", "b"): 1.2}}, "from -1 to 1"),
        ({"correlation": {("a", "q"): 0.2}}, "names 'q'"),
        ({"correlation": {("a", "b"): 0.9, ("b", "c"): 0.9, ("a", "c"): -0.9}}, "contradict"),
        ({"correlation": np.eye(2)}, "3 by 3"),
        ({"sample": np.zeros((5, 3))}, "5 rows"),
        ({"sample": np.zeros((99, 3)), "space": NORMAL}, "without a space"),
        ({"outputs": "nothing"}, "no output 'nothing'"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_questions_are_refused(plane, arguments, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.sensitivity(plane, **arguments)


def test_an_input_that_is_held_fixed_is_not_called_unimportant():
    x = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=list("abc"))
    em = emulate.fit(x, 9 * x["a"] + 2 * x["b"] + np.sin(x["c"]), kernel="gaussian")
    result = emulate.sensitivity(em, {"a": 0.5, "b": (0.2, 0.8), "c": (0.2, 0.8)})
    assert result.ranking() == ["b", "c"]
    assert "Under 1%" not in str(result)
    assert "Held fixed, so their influence is not measured: a." in str(result)


def test_main_effect_bands_agree_with_brute_force_on_paths():
    space = designs.Space(dict.fromkeys("abc", (0, 1)))
    x = designs.sobol(space, 16)
    emulator = emulate.fit(x, np.sin(5 * x["a"]) + x["b"] * x["c"], kernel="matern52")
    others, paths = designs.sobol(space, 128, seed=1), emulator.paths(400)
    for table in emulate.sensitivity(emulator, space).main_effects(["b", "a"]):
        some = table.iloc[[4, 20, 34]]
        averages = [paths(others.assign(**{table.index.name: value})).mean(axis=1) for value in some.index]
        low, high = np.quantile(averages, [0.025, 0.975], axis=1)
        np.testing.assert_allclose(some["high"] - some["low"], high - low, rtol=0.3)
        np.testing.assert_allclose(some["estimate"], np.mean(averages, axis=1), atol=0.02)


def test_different_quantities_are_not_averaged_and_lose_no_input():
    x = pd.DataFrame(designs.sobol(9, 32), columns=list("abcdefghi"))
    y = pd.DataFrame(
        {"force": x.iloc[:, :4].sum(axis=1), "mass": x.iloc[:, 4:7].sum(axis=1), "cost": x["h"] * 3 + x["i"]}
    )
    result = emulate.sensitivity(emulate.fit(x, y, kernel="matern52", trend="linear"), dict.fromkeys(x, (0, 1)))
    headline, table = result.sections()[:2]
    assert "h for cost" in headline and "averaged" not in str(result)
    assert table.loc["i", "cost"].startswith("0.100") and set(table.index) == set(x)
    assert {label.get_text() for label in result.plot().axes[0].get_xticklabels()} == set(x)
    assert "As given: a, b, c, d, e, f, g, h and i uniform from 0 to 1." in result.subject.notes


def test_a_curve_beside_other_outputs_is_drawn_along_its_own_axis():
    x, hertz = pd.DataFrame(designs.sobol(2, 16), columns=["a", "b"]), 10.0 ** np.arange(14)
    y = pd.DataFrame({"power": x["a"]} | {f"gain_{at:g}": x["a"] + x["b"] * np.log10(at) for at in hertz})
    em = emulate.fit(x, y, kernel="matern52", trend="linear", layout="field")
    ax = emulate.sensitivity(em, outputs=list(y)[1:]).plot(along="frequency").axes[-1]
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "frequency")
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), hertz)
    assert "b for gain" in str(emulate.sensitivity(em)).replace("\n", " ")
