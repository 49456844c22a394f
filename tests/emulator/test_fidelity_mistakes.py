"""Runs and spaces that would mix up the levels of a simulator, or hold one to another's rules."""

import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate import InputError

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

SPACE = designs.Space({"a": (0, 1), "mesh": designs.Fidelities(["coarse", "fine"], [1, 20])})
X = pd.DataFrame({"a": np.r_[np.linspace(0, 1, 20), np.linspace(0, 1, 6)], "mesh": ["coarse"] * 20 + ["fine"] * 6})
DEAR, NEW = X["mesh"] == "fine", pd.DataFrame({"a": np.linspace(0.02, 0.98, 30), "mesh": "fine"})


def simulate(x):
    return (1 + np.sin(7 * x["a"]) - 0.5 * (x["mesh"] == "coarse")).rename("y")


def fit(x, y, **options):
    return emulate.fit(x, y, **{"space": SPACE, "kernel": "matern52"} | options)


@pytest.fixture(scope="module")
def em():
    return fit(X, simulate(X))


@pytest.mark.parametrize("columns", [["a", "mesh"], ["a"]])
def test_an_emulator_of_dear_runs_alone_never_takes_cheap_ones_for_dear(columns, tmp_path):
    fit(X.loc[DEAR, columns], simulate(X)[DEAR]).save(tmp_path / "model.emu")
    alone, cheap = emulate.load(tmp_path / "model.emu"), NEW.assign(mesh="coarse")
    for mistake in (lambda: alone.update(cheap, simulate(cheap)), lambda: alone.predict(cheap)):
        with pytest.raises(InputError, match="The runs all have mesh = fine"):
            mistake()
    assert emulate.next_runs(alone, 2, space=SPACE)["mesh"].tolist() == ["fine"] * 2


def test_dear_runs_alone_may_have_gradients():
    gradients = 7 * np.cos(7 * X.loc[DEAR, ["a"]])
    assert (fit(X[DEAR], simulate(X)[DEAR], gradients=gradients).mean(NEW) - simulate(NEW)).abs().max() < 0.05


def test_an_analysis_runs_the_simulator_at_the_emulators_level(em):
    assert emulate.optimize(em, simulator=simulate, runs=1).emulator.runs.y["y"].iloc[-1] == pytest.approx(0, abs=0.01)
    assert "mesh fixed at fine" in " ".join(str(emulate.optimize(em, space=SPACE)).split())
    finer = designs.Fidelities(["coarse", "fine", "finest"], [1, 2, 3])
    for mistake in [{"space": {"a": (0, 1), "mesh": mesh}} for mesh in (designs.Fixed("coarse"), finer)]:
        with pytest.raises(InputError, match="emulator is of mesh = fine, but the space has"):
            emulate.optimize(em, simulator=simulate, runs=1, **mistake)
    with pytest.raises(InputError, match="has mesh = coarse"):
        emulate.optimize(em, space=SPACE, fixed={"mesh": "coarse"})


@pytest.mark.parametrize("layout", ["separate", "field"])
def test_bounds_hold_for_the_dear_level_alone(layout):
    y = pd.DataFrame({"u": simulate(X), "v": 2 * simulate(X)})
    em = fit(X, y, bounds=(0, None), layout=layout)
    np.testing.assert_allclose(em.mean(X), y, atol=1e-6)
    assert y.min().max() < 0 == em.predict(NEW.assign(a=1.5 * np.pi / 7)).interval(0.9999)[0].min().min()
    with pytest.raises(InputError, match="outside its bounds"):
        fit(X, y, bounds=(0.5, None), layout=layout)


def test_logarithms_of_cheap_curves_in_other_units():
    def curves(x):
        logs = np.outer(np.sin(7 * x["a"]), [1, 2, 3])
        return pd.DataFrame(np.exp(logs) * np.where(x[["mesh"]] == "fine", 1e6, 1), columns=["u", "v", "w"])

    em = fit(X, curves(X), transform="log", layout="field")
    np.testing.assert_allclose(em.mean(NEW), curves(NEW), rtol=0.05)
    with pytest.raises(InputError, match="Leave out the transform"):
        fit(X, simulate(X), transform="log")


def test_a_column_that_goes_with_the_level_is_no_input():
    with pytest.raises(InputError, match="'cells' has one value at each level"):
        emulate.fit(X.assign(cells=np.where(DEAR, 1e6, 1e4)), simulate(X), fidelity="mesh")
    with pytest.raises(InputError, match="name of a column"):
        emulate.fit(X[["a"]], simulate(X), fidelity=X["mesh"])


def test_dear_runs_in_one_part_of_the_region_are_pointed_out(em):
    x = X.assign(a=X["a"].mask(DEAR, 0.3 * X["a"]), metal=np.where(DEAR | (X.index % 2 == 0), "steel", "brass"))
    [note] = [note for note in fit(x, simulate(x), space=None, fidelity="mesh").notes if "only part" in note]
    assert "'a' is 0 to 0.3 and 'metal' is never 'brass'" in note
    assert not em.notes
