import json
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import designs
import emulate
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.optimization.robust.search import RobustSearch
from emulate.analysis.optimization.robust.terms import Tail

SPACE = designs.Space({"a": (0.0, 4.0), "b": designs.LogRange(0.5, 4)})


def simulator(x):
    return pd.DataFrame({"cost": x.a + 10 * x.b, "first": x.a, "second": x.b, "both": x.a + x.b})


def fitted(space, runs, function, **options):
    x = designs.sobol(space, runs)
    return emulate.fit(x, function(x), space=space, **{"kernel": "gaussian"} | options)


@pytest.fixture(scope="module")
def emulator():
    return fitted(SPACE, 32, simulator)


@pytest.fixture(scope="module")
def shared(emulator):
    limits = {"first": (1, None), "second": (1, None)}
    return emulate.optimize(emulator, "cost", limits=limits, scatter={"a": 0.2, "b": "10%"}, reliability=0.999)


def test_the_chance_of_failure_is_shared_among_the_limits_at_least_cost(shared):
    def passing(a, b):
        return stats.norm.sf(1, a, 0.2) * stats.norm.sf(1, b, 0.1 * b)

    def cost(a):
        return a + 10 * optimize.brentq(lambda b: passing(a, b) - 0.999, 1, 4)

    least = optimize.minimize_scalar(cost, bounds=(1.63, 3)).fun
    assert shared.feasible and 0.999 <= passing(*shared.x) < 0.9991
    assert shared.reliability["low"] <= passing(*shared.x) <= shared.reliability["high"]
    assert shared.mean == pytest.approx(least, rel=0.003) and shared.price == pytest.approx(least - 11, abs=0.05)
    assert shared.nominal_reliability["estimate"] == pytest.approx(0.25, abs=0.01)


def test_it_prints_plots_and_proposes_runs(shared):
    assert "0.999 was asked for" in " ".join(str(shared).split()) and len(shared.plot().axes) == 3
    assert json.loads(json.dumps(shared.to_dict()))["nominal"]["mean"] == pytest.approx(11, abs=0.01)
    assert shared.space["b"].distribution.std() == pytest.approx(0.1 * shared.x["b"])
    assert len(shared.design(3).drop_duplicates()) == 3


def test_gradients_agree_with_differences(emulator, shared):
    unknowns = Unknowns(emulator, searched_space(emulator, None, None))
    search = RobustSearch(unknowns, shared.asked, shared.ends, np.random.default_rng(0))
    search.resample()
    points = unknowns.points(np.random.default_rng(0).uniform(0.1, 0.7, (8, 2)))
    for term in (search.cost, search.model):
        differences = [(term.values(points + step) - term.values(points - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
        np.testing.assert_allclose(term.with_gradient(points)[1], np.transpose(differences), rtol=0.02, atol=0.01)


def test_a_broad_optimum_beats_a_sharp_one():
    def wells(x):
        return (-np.exp(-(((x.a - 1) / 0.15) ** 2)) - 0.7 * np.exp(-(((x.a - 3) / 0.8) ** 2))).rename("y")

    best = emulate.optimize(
        fitted(designs.Space({"a": (0.0, 4.0)}), 64, wells), scatter={"a": stats.uniform(-0.4, 0.8)}
    )
    assert best.x["a"] == pytest.approx(3, abs=0.02) and best.nominal.x["a"] == pytest.approx(1, abs=0.02)
    assert best.mean == pytest.approx(wells(best.space.sample(50_000)).mean(), abs=0.002)
    assert best.reliability is None and "price" in str(best)


def test_a_rare_failure_under_a_load_that_cannot_be_chosen_with_a_choice_of_metal():
    """Without scatter, wood is cheaper. Its strength feels the load twice as much."""

    def beam(x):
        is_wood = x.metal == "wood"
        return pd.DataFrame(
            {"cost": x["size"] + 1.0 * ~is_wood, "margin": x["size"] - 2 - x.load * (0.5 + 0.5 * is_wood)}
        )

    emulator = fitted(designs.Space({"size": (0.0, 9.0), "metal": ["wood", "steel"], "load": (-7.0, 7.0)}), 32, beam)
    space = {"size": (0.0, 9.0), "metal": ["wood", "steel"], "load": stats.norm()}
    best = emulate.optimize(emulator, "cost", space=space, limits={"margin": (0, None)}, reliability=1 - 1e-7)
    assert best.nominal.x["metal"] == "wood" and best.x["metal"] == "steel"
    assert 0.7e-7 < stats.norm.sf(2 * (best.x["size"] - 2)) <= 1e-7


def test_runs_make_a_doubtful_design_cheap_and_reliable():
    def bar(x):
        return pd.DataFrame({"cost": x.a + 1 * x.b, "sag": 1 / (x.a + 0.3) + 1 / x.b})

    asked = {"limits": {"sag": (None, 1.5)}, "scatter": {"a": 0.1, "b": 0.1}, "reliability": 0.99}
    best = emulate.optimize(fitted(SPACE, 8, bar), "cost", **asked, simulator=bar, runs=12, batch=4)
    assert best.new_runs == 12 and best.feasible
    assert 0.989 < (bar(best.space.sample(400_000)).sag <= 1.5).mean() < 0.993
    assert best.x["a"] + 0.3 == pytest.approx(best.x["b"], abs=0.1)


def test_a_far_too_gloomy_model_does_not_mislead_the_search(monkeypatch):
    """A model is like that where the scatter reaches inputs of which the emulator knows nothing."""

    def curved(x):
        along, across = 0.9063 * x.a + 0.4226 * x.b - 6, -0.4226 * x.a + 0.9063 * x.b
        cost = -((x.a + x.b - 10) ** 2) / 30 - (x.a - x.b + 10) ** 2 / 120
        second = 1 - along**2 - along**3 + 0.6 * along**4 + across
        return pd.DataFrame({"cost": cost, "first": x.a**2 * x.b / 20 - 1, "second": second})

    def gloomy_at_first(*arguments):
        tail = honest(*arguments)
        return replace(tail, offsets=tail.offsets + 1e3, slope=1e3) if next(calls) < 4 else tail

    honest, calls = Tail.of, count()
    monkeypatch.setattr(Tail, "of", gloomy_at_first)
    asked = {"limits": {"first": (0, None), "second": (0, None)}, "scatter": {"a": 0.3, "b": 0.3}, "confidence": 0.5}
    best = emulate.optimize(fitted(designs.Space({"a": (2.0, 7.0), "b": (0.5, 5.5)}), 64, curved), "cost", **asked)
    parts = curved(best.space.sample(400_000))
    assert best.feasible and (parts[["first", "second"]] < 0).any(axis=1).mean() < 0.0105
    assert parts["cost"].mean() == pytest.approx(-1.817, rel=0.005)  # by brute force


def test_a_reliability_that_cannot_be_had_is_said(emulator):
    with pytest.warns(emulate.EmulatorWarning, match="No design was found"):
        best = emulate.optimize(emulator, "cost", limits={"first": (1.8, 2.2)}, scatter={"a": 0.2}, fixed={"b": 1})
    assert not best.feasible and "NOT met" in str(best)
    assert best.x["a"] == pytest.approx(2, abs=0.05) and best.reliability["estimate"] == pytest.approx(0.68, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scatter": 0.1}, "by input"),
        ({"scatter": {"aa": 0.1}}, "Did you mean 'a'"),
        ({"scatter": {"a": -1}}, "positive sd"),
        ({"scatter": {"a": "two%"}}, "positive sd"),
        ({"scatter": {"a": stats.norm(2, 0.1)}}, "lies around 2"),
        ({"scatter": {"a": 0.1}, "uncontrolled": ["a"]}, "cannot also"),
        ({"scatter": {"a": 0.1}, "reliability": 0.9}, "give some limits"),
        ({"reliability": 0.9, "limits": {"both": (1, None)}}, "Nothing varies"),
        ({"scatter": {"a": 0.1}, "reliability": 99, "limits": {"both": (1, None)}}, "such as 0.999"),
    ],
)
def test_bad_questions_are_named(emulator, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.optimize(emulator, "cost", **options)
