"""Spaces that differ from the one in which the runs were made."""

import pytest

import designs
import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


def space(g=9.8, a=(0, 1)):
    return designs.Space({"a": a, "b": (0, 1), "g": g})


def simulator(x):
    return (x.g * (x.a - 0.3) ** 2 + x.b).rename("y")


@pytest.fixture(scope="module")
def emulator():
    x = designs.maxpro(space(), 12)
    return emulate.fit(x, simulator(x), space=space(), kernel="matern52")


@pytest.mark.parametrize("analysis", [emulate.uncertainty, emulate.sensitivity, emulate.optimize])
def test_another_value_of_a_constant_is_refused(emulator, analysis):
    with pytest.raises(emulate.InputError, match=r"g = 9\.8, but g is fixed at 1\.6"):
        analysis(emulator, space=space(g=1.6))


def test_runs_are_spent_in_a_space_that_holds_none(emulator):
    best = emulate.optimize(emulator, space=space(a=(0.5, 0.501)), simulator=simulator, runs=3)
    assert best.mean == pytest.approx(9.8 * 0.2**2, abs=0.01)
