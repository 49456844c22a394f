"""A graph, and the code that is written from it, compute what NumPy does with the same formula."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from emulate.export.description import Description, Input, Output
from emulate.export.graph.expression import Expression, take
from emulate.export.graph.functions import MOST_DECAY, arcsin, first_true, interval_of, normal_cdf, rational_decay
from emulate.export.graph.program import ancestors, evaluate, merged
from emulate.export.writers import c

INPUTS = 5


def random_formula(x, seed):
    """Steps on earlier values, of which any may be used again. Every value stays of about unit size."""
    rng, values = np.random.default_rng(seed), [x]

    def table(*shape):
        return rng.uniform(-1, 1, shape)

    def flat(value):
        return value.reshape((value.size,))

    steps = [
        lambda a, b: np.sin(a * table(*a.shape) + flat(b)[-1]),
        lambda a, b: np.minimum(flat(a)[:4, None], flat(b)[:7]),
        lambda a, b: np.exp(-np.square(flat(a)[:3] - table(9, min(a.size, 3)))),
        lambda a, b: np.where(a < flat(b)[0], a, 0.3 - a) / (1 + np.abs(a)),
        lambda a, b: np.sin(getattr(a[None], rng.choice(["sum", "prod", "min", "max"]))(axis=rng.integers(a.ndim + 1))),
        lambda a, b: np.sin(flat(a) @ table(a.size, rng.integers(1, 6))),
        lambda a, b: np.concatenate([flat(a)[::2], table(2), flat(b)]),
        lambda a, b: np.concatenate([a[..., None], table(*a.shape, 2)], axis=-1)[..., 1::-1].sum(axis=-1) / 2,
        lambda a, b: take(flat(a), 3.0 * (flat(b)[:3] > 0) + (flat(b)[-1] <= 0.2)),
        lambda a, b: take(table(4, 3), 2.0 * (flat(a)[0] > 0)),
        lambda a, b: np.log1p(np.sqrt(np.clip(a, 0.1, 0.9))) - a * a / 2 + np.trunc(3.3 * a) / 7,
    ]
    for _ in range(25):
        a, b = (values[at] for at in rng.integers(len(values), size=2))
        values.append(steps[rng.integers(len(steps))](a, b))
    return np.concatenate([flat(value) for value in values[-6:]])


def test_random_formulas_survive_every_writer(program, run_onnx):
    from emulate.export.writers import onnx

    def formula(x):
        return np.concatenate([random_formula(x, seed) for seed in range(40)])

    x, points = Expression("input", (), (INPUTS,)), np.random.default_rng(0).uniform(-1, 1, (6, INPUTS))
    expected, results = (
        np.array([formula(point) for point in points]),
        merged({"mean": formula(x), "outside": x[0] > 0}),
    )
    np.testing.assert_allclose(evaluate(results, points)["mean"], expected, atol=1e-12)

    inputs = (Input("x", "", -1.0, 1.0, 0.0, (), False, False),) * INPUTS
    description = Description("", (), inputs, (Output("y", "", 0.0, 1.0),) * expected.shape[1], (), None, "", results)
    Path("core.onnx").write_bytes(onnx.write(description, "core")[0])
    np.testing.assert_allclose(run_onnx("core.onnx", points)["mean"], expected, atol=1e-12)

    Path("core.c").write_bytes(c.write(description, "core")[0])
    subprocess.run(
        [program("gcc"), "-Wall", "-Werror", "-shared", "-fPIC", "core.c", "-o", "core.so", "-lm"], check=True
    )
    predict, found = ctypes.CDLL("./core.so").core_predict, np.empty_like(expected)
    for point, row in zip(points, found, strict=True):
        predict(point.ctypes, row.ctypes, None)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_equal_steps_are_taken_once_and_idle_ones_never():
    x = Expression("input", (), (3,))
    total = np.exp(x + np.arange(3)) * 1.0 + np.exp(x + np.arange(3)) + 0 * np.sin(x) + (x - x)
    operations = [step.operation for step in ancestors(merged({"total": total}).values())]
    assert sorted(operations) == ["add", "add", "constant", "exp", "input"]


@pytest.mark.parametrize("misuse", [bool, np.asarray, np.tanh, np.cumsum])
def test_what_cannot_be_recorded_is_an_error(misuse):
    with pytest.raises(TypeError, match=r"formula|expression"):
        misuse(Expression("input", (), (3,)))


def test_the_special_functions_match_scipy():
    x, sines = np.linspace(-30, 9, 2001), np.linspace(-1, 1, 2001)
    np.testing.assert_allclose(normal_cdf(x), ndtr(x), rtol=1e-12)
    np.testing.assert_allclose(arcsin(sines), np.arcsin(sines), rtol=2e-15)
    decays = np.linspace(0, np.sqrt(MOST_DECAY), 5001) ** 2
    np.testing.assert_allclose(rational_decay(decays), np.exp(-decays), rtol=0, atol=1e-14)
    small = np.array([[0.0, 1e-20, -1e-12, 1e-7, -0.9, 50.0]])
    found = evaluate(merged({"log": np.log1p(Expression("input", (), (6,)))}), small)["log"]
    np.testing.assert_allclose(found, np.log1p(small), rtol=1e-15)


@given(st.lists(st.integers(-20, 20), min_size=2, max_size=40, unique=True), st.integers(-22, 22))
def test_searches_match_numpy(knots, x):
    knots = np.sort(knots).astype(float)
    assert interval_of(np.float64(x), knots) == np.clip(np.searchsorted(knots, x, "right") - 1, 0, len(knots) - 2)
    assert first_true(knots >= x) == np.searchsorted(knots, x)
