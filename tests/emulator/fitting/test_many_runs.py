import numpy as np
import pytest
from numpy.testing import assert_allclose

import designs
import emulate
from emulate import gp

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


def ripples(x):
    return np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + x[:, 2] ** 2


@pytest.fixture(scope="module")
def large(design):
    x = design(6500, 3)
    return emulate.fit(x, ripples(x), kernel="matern32")


def test_thousands_of_runs_are_fitted_from_their_neighbours(large, design):
    assert isinstance(large.blocks[0].structure.inference, gp.Vecchia)
    assert "nearest" in repr(large)
    x, new = large.runs.x.to_numpy()[:200], design(300, 3, 1)
    assert_allclose(large.mean(x), ripples(x), atol=1e-12)
    validation = emulate.validate(large, new, ripples(new))
    assert validation.rmse < 1e-3 and validation.coverage > 0.9


def test_such_an_emulator_is_saved_and_analysed(large, design, tmp_path):
    large.save(tmp_path / "large.emu")
    new = design(50, 3, 1)
    assert_allclose(emulate.load(tmp_path / "large.emu").predict(new).sd, large.predict(new).sd)
    indices = emulate.sensitivity(large, designs.Space(dict.fromkeys(large.inputs, (0.0, 1.0))), seed=0)
    wave_variance = (0.5 - np.sin(18) / 36) * (0.5 + np.sin(14) / 28) - ((1 - np.cos(9)) / 9 * np.sin(7) / 7) ** 2
    assert indices.total.estimate["x3"] == pytest.approx(4 / 45 / (4 / 45 + wave_variance), abs=0.005)


def test_neighbours_give_the_exact_answer_when_they_take_in_every_run(design):
    x, new = design(60, 3), design(20, 3, 1)
    near, exact = (emulate.fit(x, ripples(x), kernel="matern52", inference=way) for way in ("vecchia", "exact"))
    assert_allclose(near.predict(new).interval(), exact.predict(new).interval(), atol=1e-2)


@pytest.mark.parametrize(("inference", "message"), [("exact", "GB of memory"), ("mcmc", "at most 5,000")])
def test_a_fit_that_could_not_finish_is_refused(inference, message):
    x = np.random.default_rng(0).random((400_000, 1))
    with pytest.raises(emulate.InputError, match=message):
        emulate.fit(x, x[:, 0], inference=inference)


def test_error_bars_that_a_sample_sized_are_widened_to_hold_on_all_the_runs(monkeypatch):
    def kinked(x):
        return np.abs(x[:, 0] - x[:, 1] ** 2) * (1 + x[:, 2])

    # As if the sample had made them far too narrow.
    monkeypatch.setattr("emulate.emulator.fitting.automatic.error_bars.variance_inflation", lambda *_: 1e-4)
    monkeypatch.setattr("emulate.emulator.fitting.automatic.widening.MOST_SEARCHED", 200)
    x, new = np.random.default_rng(0).random((290, 3)), np.random.default_rng(1).random((2000, 3))
    low, high = emulate.fit(x, kinked(x)).predict(new, quiet=True).interval()
    assert 0.9 < np.mean((low <= kinked(new)) & (kinked(new) <= high)) < 0.99
