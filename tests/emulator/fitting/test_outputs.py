"""Several outputs: related ones, curves and fields."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
TIMES = np.linspace(0, 3, 61)


def ringing(x):
    """A damped oscillation. It is 0 at time 0 in every run, and a thousand times quieter at its end."""
    x = np.asarray(x)
    return (1 + x[:, [0]]) * np.exp(-(2 + x[:, [1]]) * TIMES) * np.sin((3 + 2 * x[:, [2]]) * TIMES)


@pytest.fixture(scope="module")
def curve(design):
    x = design(40, 3)
    return emulate.fit(x, pd.DataFrame(ringing(x), columns=[f"z_{time:g}s" for time in TIMES]))


def test_a_curve_is_reproduced_and_predicted_in_every_column(curve, design):
    assert curve.blocks[0].is_field
    assert_allclose(curve.output_index, TIMES)
    at_runs = curve.predict(curve.runs.x)
    assert_allclose(at_runs.mean, curve.runs.y, atol=1e-12)
    assert not at_runs.sd.to_numpy().any()
    new = design(200, 3, 1)
    prediction, truth = curve.predict(new), ringing(new)
    low, high = prediction.interval()
    assert ((prediction.mean - truth)[:, 1:].std(axis=0) < 0.1 * truth[:, 1:].std(axis=0)).all()
    assert ((low <= truth) & (truth <= high))[:, 1:].mean() > 0.88
    assert np.abs([prediction.mean[:, 0], prediction.sd[:, 0]]).max() < 1e-12


def test_one_column_of_a_curve_answers_as_the_whole_does(curve, design):
    new, name = design(8, 3, 1), curve.outputs[20]
    prediction, joint = curve.predict(new), curve.joint(new, name)
    assert_allclose(joint.transform.inverse(joint.mean), prediction.mean[:, 20])
    assert_allclose(curve.covariance(new, name).diagonal(), prediction.sd[:, 20] ** 2, rtol=1e-3)
    assert "61 outputs" in repr(curve)


def test_a_curve_takes_new_runs_and_is_saved(curve, design, tmp_path):
    more = design(5, 3, 2)
    updated = curve.update(more, ringing(more) + np.eye(5, 61), refit=False)
    updated.save(tmp_path / "curve.emu")
    assert_allclose(emulate.load(tmp_path / "curve.emu").mean(more), ringing(more) + np.eye(5, 61), atol=1e-10)


def test_one_shared_correlation_gives_each_column_its_separate_answer(design):
    x, new = design(20, 3), design(6, 3, 1)
    options = {"kernel": "matern52", "lengths": [0.7, 0.9, 0.5], "trend": "linear"}
    together, apart = (emulate.fit(x, ringing(x)[:, 1:9], layout=way, **options) for way in ("field", "separate"))
    assert_allclose(together.parts(new), apart.parts(new), atol=1e-9)
    assert_allclose(together.details("y3").coefficients.estimate, apart.details("y3").coefficients.estimate, atol=1e-9)


def test_unrelated_outputs_are_fitted_one_by_one(design):
    x = design(40, 6)
    y = np.column_stack([np.sin((4 + j) * x[:, j % 6]) for j in range(24)])
    assert len(emulate.fit(x, y, kernel="matern52").blocks) == 24


def test_related_outputs_borrow_strength(design):
    def function(x):
        ridge = x @ [1, -1, 0.6, 0.8, -0.5, 0.3]
        return np.column_stack([np.sin(2 * ridge + phase) + np.cos((3 + phase) * ridge) for phase in range(4)])

    x, new = design(22, 6), design(300, 6, 1)
    alone = np.column_stack([emulate.fit(x, y).mean(new) for y in function(x).T])
    assert np.std(emulate.fit(x, function(x)).mean(new) - function(new)) < 0.5 * np.std(alone - function(new))


def test_an_executor_changes_nothing(design):
    x, new = design(15, 3), design(5, 3, 1)
    with ThreadPoolExecutor(2) as executor:
        pooled = emulate.fit(x, ringing(x)[:, 5:8], kernel="matern32", executor=executor)
    assert_array_equal(pooled.mean(new), emulate.fit(x, ringing(x)[:, 5:8], kernel="matern32").mean(new))
