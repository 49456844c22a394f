"""The folds of a validation follow the emulator's choices, but must learn nothing else from the held-out runs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import emulate
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.automatic import ensemble

X, NEW = (np.random.default_rng(seed).random((count, 3)) for seed, count in ((0, 64), (1, 500)))
SIMULATORS = {
    "one": lambda x: np.exp(2 * x[:, 0] * np.sin(3 * x[:, 1])) + x[:, 2],
    "several": lambda x: np.c_[np.exp(x[:, 0] * np.sin(3 * x[:, 1])), np.cos(3 * x[:, 0] + x[:, 2]) * x[:, 1]],
    "field": lambda x: np.sin(3 * x[:, :1]) * np.linspace(0, 1, 30) + x[:, 1:2] * x[:, 2:] * np.linspace(1, 0, 30) ** 2,
}


def following(whole, rows, precedent=None):
    precedents = {name: (precedent or whole).block_of(name)[0].structure for name in whole.outputs}
    return Emulator.fitted(whole.runs.without(rows, {}), whole.settings, precedents=precedents)


def error(emulator, simulator):
    return np.sqrt(np.mean((emulator.mean(NEW, quiet=True) - simulator(NEW)) ** 2))


@pytest.fixture(scope="module")
def single():
    return emulate.fit(X, SIMULATORS["one"](X))


@pytest.mark.parametrize("kind", SIMULATORS)
def test_a_fold_makes_no_search_and_is_about_as_good_even_from_a_file(kind, monkeypatch, tmp_path):
    simulator = SIMULATORS[kind]
    emulate.fit(X, simulator(X), layout="field" if kind == "field" else "auto").save(tmp_path / "whole.emu")
    whole = emulate.load(tmp_path / "whole.emu")
    searched = whole.without(np.arange(6))
    monkeypatch.delattr(ensemble, "search")
    assert error(following(whole, np.arange(6)), simulator) < 2 * error(searched, simulator)


def test_the_held_out_values_do_not_reach_the_fold(single):
    changed = SIMULATORS["one"](X) + (np.arange(len(X)) < 6)
    other = emulate.fit(X, changed, kernel="matern52")
    other.settings = single.settings
    first, second = (following(each, np.arange(6), single).predict(X[:6], quiet=True) for each in (single, other))
    assert_allclose([first.mean, first.sd], [second.mean, second.sd], rtol=1e-9)


def test_with_few_runs_a_fold_repeats_the_whole_fit(single):
    rows = np.arange(40)
    assert np.array_equal(following(single, rows).mean(NEW, quiet=True), single.without(rows).mean(NEW, quiet=True))


def test_a_model_that_does_not_record_its_steps_is_fitted_in_full(single):
    named = emulate.fit(X, pd.Series(SIMULATORS["one"](X), name="y"), kernel="matern52")
    rows = np.arange(6)
    assert np.array_equal(following(single, rows, named).mean(X[:6]), single.without(rows).mean(X[:6]))
