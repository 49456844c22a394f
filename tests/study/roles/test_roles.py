import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from emulate.study.roles.assignment import DoubtfulRoles, assign_roles, select_columns
from emulate.study.tables.reading import parse_table, read_table
from emulate_support.errors import InputError


def runs(design="random", seed=0):
    rng = np.random.default_rng(seed)
    u = {
        "random": rng.random((64, 3)),
        "latin": qmc.LatinHypercube(3, rng=rng).random(64),
        "grid": np.indices((4, 4, 4)).reshape(3, -1).T / 3,
        "log": 10 ** (3 * rng.random((64, 3)) - 3),
        "normal": rng.multivariate_normal([0, 0, 0], 0.4 * np.eye(3) + 0.6, 64),
        "mixture": rng.dirichlet([1, 1, 1], 64),
    }[design]
    table = pd.DataFrame(u, columns=["a", "b", "c"])
    return table.assign(y=np.sin(2 * table.a) + table.b * table.c)


@pytest.mark.parametrize("design", ["random", "latin", "grid", "log", "normal", "mixture"])
@pytest.mark.parametrize("order", ["abcy", "yabc", "aybc"])
def test_clean_tables_pass(design, order):
    assert list(assign_roles(runs(design)[list(order)], outputs="y").x) == ["a", "b", "c"]


@pytest.mark.parametrize("design", ["random", "latin", "grid", "log"])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_result_is_found_wherever_it_stands(design, place):
    table = runs(design)
    table.insert(place, "drag", (1 + table.a) * (2 + table.b) ** 2 / (1 + table.c))
    with pytest.raises(DoubtfulRoles, match="drag") as stop:
        assign_roles(table, outputs="y")
    assert stop.value.options == {"--inputs": "a,b,c"}
    assert assign_roles(table, outputs="y", inputs="a,b,c").unused == ["drag"]


def test_a_column_missing_with_the_outputs_is_a_result():
    table = runs().assign(noise=np.random.default_rng(1).random(64))
    table.loc[5, ["y", "noise"]] = np.nan
    with pytest.raises(DoubtfulRoles, match="noise: it is missing only where"):
        assign_roles(table, outputs="y")


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("run", np.random.default_rng(0).permutation(500)[:64]),
        ("Case No.", np.arange(64.0) * 3),
        ("zz", np.delete(np.arange(70), [3, 9, 10, 40, 41, 55])),
        ("zz", [f"sim-{i:x}" for i in range(64)]),
    ],
)
@pytest.mark.parametrize("design", ["random", "grid"])
def test_an_id_labels_the_runs_and_is_no_input(name, ids, design):
    table = runs(design)
    table.insert(0, name, ids)
    roles = assign_roles(table, outputs="y")
    assert (list(roles.x), roles.y.index.name, list(roles.y.index)) == (["a", "b", "c"], name, list(ids))


@pytest.mark.parametrize("blades", [np.arange(64), np.random.default_rng(0).permutation(64), np.arange(64) % 4])
def test_an_integer_input_is_no_id(blades):
    table = runs()
    table.insert(0, "blades", blades)
    table["y"] += blades / blades.max()
    assert list(assign_roles(table, outputs="y").x) == ["blades", "a", "b", "c"]


def test_shuffled_whole_numbers_without_effect_are_questioned():
    table = runs()
    table.insert(0, "zz", np.random.default_rng(0).permutation(64))
    with pytest.raises(DoubtfulRoles) as stop:
        assign_roles(table, outputs="y")
    assert stop.value.options == {"--id": "zz"}


def test_categories_remarks_and_the_description():
    table = runs().assign(casing=["steel", "pvc"] * 32, notes=["rerun", None] * 32)
    assert str(assign_roles(table, outputs="Y")).splitlines() == [
        "Run id:   none; runs are labelled by their row in the file",
        "Inputs:   a, b, c and casing (categories: steel and pvc)",
        "Outputs:  y",
        "Not used: notes",
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [(["steel", "pvc", "pvc", "Steel"], "both 'steel' and, in row 3"), (["5 %", "10 %"] * 2, "text attached")],
)
def test_false_categories_are_refused(values, message):
    table = runs().assign(d=np.random.default_rng(0).choice(values, 64))
    table.loc[:3, "d"] = values
    with pytest.raises(InputError, match=message):
        assign_roles(table, outputs="y")
    assert "d" in assign_roles(table, outputs="y", categories="d").x


def test_names_and_patterns():
    table = parse_table('a,"q, [m/s]",mass_1,mass_2\n1,2,3,4\n2,1,5,6\n')
    roles = assign_roles(table, outputs=["mass_*", "q, [m/s]"], inputs="a")
    assert list(roles.y) == ["mass_1", "mass_2", "q, [m/s]"]
    with pytest.raises(InputError, match="Did you mean 'mass_2'"):
        assign_roles(table, outputs="mas_2")
    with pytest.raises(InputError, match="both an input and an output: a"):
        assign_roles(table, outputs="a", inputs="a")


def test_selecting_a_model_s_columns_keeps_the_id():
    points = select_columns(parse_table("B,run,extra,a\n1,7,0,2\n3,9,0,4\n"), ["a", "b"])
    assert points.to_dict("index") == {7: {"a": 2, "b": 1}, 9: {"a": 4, "b": 3}}


@pytest.mark.parametrize(
    ("data", "outputs", "ids", "inputs"),
    [
        ("diamond", "casualties_*", [], 13),
        ("al5083_flyer", "shot*", [], 11),
        ("sicopolis_ice", "mass_*", ["run"], 5),
        ("pop2_crashes", "outcome", ["Study", "Run"], 18),
        ("ato_inventory", "profit", [], 8),
        ("mucm_ebm_1d", "temperature", [], 2),
    ],
)
def test_public_tables_pass(shared_data, data, outputs, ids, inputs):
    roles = assign_roles(read_table(shared_data / data / "train.csv"), outputs=outputs)
    assert (roles.id, roles.x.shape[1]) == (ids, inputs)


@pytest.mark.parametrize(
    ("data", "output", "inputs"),
    [("diamond", "casualties_day2", 13), ("al5083_flyer", "shot105_V6", 11), ("b777_engine", "thrust", 3)],
)
@pytest.mark.parametrize("disguised", [False, True])
def test_public_tables_with_other_results_stop(shared_data, data, output, inputs, disguised):
    table = read_table(shared_data / data / "train.csv")
    if disguised:
        table.columns = [name if name == output else "q" * (i + 1) for i, name in enumerate(table)]
    with pytest.raises(DoubtfulRoles) as stop:
        assign_roles(table, outputs=output)
    assert stop.value.options["--inputs"].split(",") == list(table)[:inputs]


def test_runs_that_are_made_again_at_a_dearer_level_make_no_input_look_like_a_result():
    for seed in range(20):
        cheap = pd.DataFrame(np.random.default_rng(seed).random((20, 4)), columns=list("abcd"))
        table = pd.concat([cheap, cheap[:8]], ignore_index=True).assign(y=np.arange(28.0) ** 2)
        assert list(assign_roles(table, outputs="y").x) == list("abcd")
