import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import designs
from designs import InputError, Space

EVERY_KIND = {
    "radius": (0.05, 0.15),
    "rate": designs.LogRange(1e-6, 1e-2),
    "load": stats.norm(10, scale=2),
    "size": stats.lognorm(0.5),
    "faults": stats.poisson(3),
    "blades": designs.Integer(2, 5),
    "casing": ["steel", "pvc"],
    "mesh": designs.Ordinal(["coarse", "medium", "fine"]),
    "cooled": [False, True],
    "gravity": 9.81,
    "solver": "implicit",
}


def test_inputs_describe_themselves():
    space = Space(EVERY_KIND)
    kinds = ["continuous"] * 4 + ["integer"] * 2 + ["category", "ordinal", "category", "fixed", "fixed"]
    assert [space[name].kind for name in space.names] == kinds
    assert [name for name in space if space[name].log] == ["rate", "size"]
    assert (space["load"].low, space["faults"].low, space["blades"].high) == (-np.inf, 0, 5)
    assert space["mesh"].levels == ("coarse", "medium", "fine")
    assert not Space({"shifted": stats.lognorm(1, loc=-2)})["shifted"].log


def test_from_unit_gives_known_quantiles():
    row = Space(EVERY_KIND).from_unit(np.full((1, 11), 0.75)).iloc[0].tolist()
    assert row[:4] == pytest.approx([0.125, 1e-3, 10 + 2 * 0.6744898, np.exp(0.5 * 0.6744898)])
    assert row[4:] == [4, 5, "pvc", "fine", True, 9.81, "implicit"]


def test_the_ends_of_the_unit_interval_give_possible_values():
    ends = Space(EVERY_KIND).from_unit([[0] * 11, [1] * 11])
    assert ends["radius"].tolist() == [0.05, 0.15] and ends["rate"].tolist() == [1e-6, 1e-2]
    assert ends["blades"].tolist() == [2, 5] and ends["faults"][0] == 0 and np.isfinite(ends["load"]).all()


@given(st.integers(0, 2**32))
def test_to_unit_inverts_from_unit_whatever_the_column_order(seed):
    space = Space(EVERY_KIND)
    table = space.sample(7, seed)
    shuffled = table[space.names[::-1]].drop(columns="gravity").assign(flow=1.0)
    pd.testing.assert_frame_equal(space.from_unit(space.to_unit(shuffled)), table)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ([0.05, 0.15], "range or two levels"),
        (np.array([0, 1]), "range or two levels"),
        ((2, 1), "reversed"),
        ((1, 1), "fixed"),
        ((0, np.inf), "finite"),
        (("steel", "pvc"), "list"),
        ((1, 2, 3), "list"),
        ([], "empty"),
        (["a", "a"], "twice"),
        ({"a", "b"}, "describes no input"),
        (float("nan"), "finite"),
        (stats.norm(0, -1), "not valid"),
        (stats.norm([0, 1]), "one number"),
        (stats.gamma, "parameters"),
    ],
)
def test_a_bad_input_is_named(spec, message):
    with pytest.raises(InputError, match=f"'depth'.*{message}"):
        Space({"depth": spec})


@pytest.mark.parametrize(("column", "value"), [("casing", "iron"), ("radius", "n/a"), ("load", np.inf), ("rate", -1)])
def test_a_bad_value_is_named_by_row_and_column(column, value):
    space = Space(EVERY_KIND)
    table = space.sample(3).astype(object).set_axis([10, 20, 30])
    table.loc[20, column] = value
    with pytest.raises(InputError, match=f"row 20, column '{column}'"):
        space.to_unit(table)


def below_diagonal(x):
    return x["a"] + x["b"] < 1


def test_samples_are_uniform_over_the_feasible_region():
    table = Space({"a": (0, 1), "b": (0, 1)}, below_diagonal).sample(2000)
    assert len(table) == 2000 and below_diagonal(table).all()
    assert stats.kstest(table["a"], stats.beta(1, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (lambda x: x["a"] > 2, "0 of .* meet the constraint"),
        (lambda x: x["a"] - 0.5, "True or False"),
        (lambda x: 0.2 < x["a"] < 0.5, "True or False"),
        (lambda x: x["typo"] < 1, "typo"),
    ],
)
def test_a_bad_constraint_is_explained(constraint, message):
    with pytest.raises(InputError, match=message):
        Space({"a": (0, 1)}, constraint).sample(5)


def test_a_space_survives_json():
    space = Space(EVERY_KIND)
    loaded = Space.from_dict(json.loads(json.dumps(space.to_dict(), allow_nan=False, sort_keys=True)))
    pd.testing.assert_frame_equal(loaded.sample(20), space.sample(20))
    assert repr(loaded) == repr(space)


def test_a_saved_constraint_must_be_supplied_again():
    saved = Space({"a": (0, 1), "b": (0, 1)}, below_diagonal).to_dict()
    assert Space.from_dict(saved).to_dict() == saved
    with pytest.raises(InputError, match="below_diagonal"):
        Space.from_dict(saved).sample(3)
    assert Space.from_dict(saved, below_diagonal).feasible([[0.1, 0.2], [0.9, 0.9]]).tolist() == [True, False]


@pytest.mark.parametrize(
    "item", [{"type": "Distribution", "name": "describe", "args": [], "keywords": {}}, {"type": "Input"}, 3, {}]
)
def test_a_damaged_space_is_refused(item):
    with pytest.raises(InputError, match="damaged"):
        Space.from_dict({"inputs": [["a", item]], "constraint": None})


def test_importing_loads_nothing_heavy():
    code = "import designs, sys; designs.Space; print({'pandas', 'scipy', 'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("variable", "frozen"),
    [
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (stats.Uniform(a=1, b=3), stats.uniform(1, 2)),
        (stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2)),
        (stats.rv_histogram(([1, 1], [0, 1, 2])), stats.uniform(0, 2)),
        (stats.rv_discrete(values=([0, 1], [0.7, 0.3])), stats.bernoulli(0.3)),
    ],
)
def test_scipys_other_ways_to_give_a_distribution_work(variable, frozen):
    space = Space({"given": variable, "same": frozen})
    table = space.from_unit(np.tile([[0.1], [0.5], [0.9]], 2))
    np.testing.assert_allclose(table["given"], table["same"])
    np.testing.assert_allclose(*space.to_unit(table).T)


def test_a_distribution_without_a_name_is_not_saved_as_another():
    with pytest.raises(InputError, match=r"'a'.*named distributions"):
        Space({"a": stats.truncate(stats.Normal(), -1, 2)}).to_dict()


def test_levels_are_recognised_after_a_trip_through_a_csv_file():
    space = Space({"grade": ["1", "2", "3"], "order": [1, 2, "auto"], "cooled": [False, True]})
    table = space.sample(12)
    read_back = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    np.testing.assert_array_equal(space.to_unit(read_back), space.to_unit(table))


def test_one_point_may_be_a_dict_or_a_row():
    space = Space({"a": (0, 4), "kind": ["p", "q"]})
    point = {"kind": "q", "a": 1}
    assert space.to_unit(point).tolist() == space.to_unit(pd.Series(point)).tolist() == [[0.25, 0.75]]


def test_the_space_that_runs_span():
    runs = pd.DataFrame({"a": [0.5, np.nan, 2], "k": [1, 10, 100], "n": [3.0, 5, 4], "c": list("qpq"), "g": [9.8] * 3})
    expected = [designs.Range(0.5, 2), designs.LogRange(1, 100), designs.Integer(3, 5), designs.Categories(["p", "q"])]
    assert Space.spanning(runs, log=["k"]).inputs == [*expected, designs.Fixed(9.8)]
    with pytest.raises(InputError, match="'k' holds 0"):
        Space.spanning(runs.assign(k=[0, 1, 2]), log=["k"])
