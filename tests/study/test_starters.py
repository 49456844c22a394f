"""The studies of `emulate init --for`, run by the real solvers and compared with the textbook's formulas."""

import shutil

import numpy as np
import pytest

import designs
from emulate.study.example import write_example
from emulate.study.study_file import read_study
from emulate_support.errors import InputError


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def runs_of(solver, folder):
    write_example(folder / "study.toml", solver)
    study = read_study(folder / "study.toml")
    return study.runner(workers=1)(designs.latin_hypercube(study.space, 4))


@needs("ngspice")
def test_the_filter_is_a_damped_resonator(tmp_path):
    runs = runs_of("ngspice", tmp_path)
    damping = runs.resistance / 2 * np.sqrt(runs.capacitance / runs.inductance)
    resonance, shape = 1 / (2 * np.pi * np.sqrt(runs.inductance * runs.capacitance)), 1 - 2 * damping**2
    np.testing.assert_allclose(runs.bandwidth, resonance * np.sqrt(shape + np.sqrt(shape**2 + 1)), rtol=1e-4)
    np.testing.assert_allclose(runs.peak, 1 + np.exp(-np.pi * damping / np.sqrt(1 - damping**2)), rtol=1e-4)


@needs("ccx")
def test_the_cantilever_is_a_slender_beam(tmp_path):
    runs = runs_of("CalculiX", tmp_path)
    stiffness = runs.modulus * runs.width * runs.height**3 / 12
    np.testing.assert_allclose(runs.deflection, runs.load * 1000**3 / (3 * stiffness), rtol=0.02)
    sideways = 1.8751**2 / (2 * np.pi * 1000**2) * runs.width * np.sqrt(runs.modulus / (12 * 7.85e-9))
    np.testing.assert_allclose(runs.frequency, sideways, rtol=0.02)


def test_nothing_is_written_over_a_deck_or_for_an_unknown_solver(tmp_path):
    (deck := tmp_path / "beam.inp.template").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_example(tmp_path / "study.toml", "calculix")
    with pytest.raises(InputError, match="Did you mean 'ngspice'"):
        write_example(tmp_path / "study.toml", "spice")
    assert (list(tmp_path.iterdir()), deck.read_text()) == ([deck], "mine")
