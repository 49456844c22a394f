"""What is guessed about a column, and every option without effect, is right or is said."""

import warnings

import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate import gp
from emulate.study.roles import assign_roles

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((24, 2)), columns=["a", "b"])
Y = (np.sin(3 * X.a) + X.b).rename("y")


def said(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments, **options)
    return result, " ".join(str(each.message) for each in caught)


def fit(x=X, y=Y, **options):
    return said(emulate.fit, x, y, **{"kernel": "matern52"} | options)


@pytest.mark.parametrize(
    ("columns", "is_input", "words"),
    [
        ({"ID": RNG.integers(20, 30, 24), "OD": RNG.integers(40, 60, 24)}, True, ""),
        ({"tube_ID": RNG.permutation(24) + 20, "tube_OD": RNG.integers(50, 90, 24)}, True, ""),
        ({"ID": RNG.integers(20, 30, 24)}, True, "'ID' was taken as an input"),
        ({"run": RNG.choice([250, 280, 300], 24)}, False, "'run' was taken as a label"),
        ({"ID": 20 + 5 * RNG.permutation(24)}, False, "'ID' was taken as a label"),
        ({"ID": np.arange(24) // 2 + 1}, False, "'ID' was taken as a label"),
        ({"ID": np.arange(1, 25)}, False, ""),
        ({"run": np.arange(101, 125)}, False, ""),
    ],
)
def test_a_column_named_like_an_id(columns, is_input, words):
    x, name = X.assign(**columns), next(iter(columns))
    for model, message in (fit(x), said(emulate.classify, x, Y > 1)):
        assert (name in model.inputs) == is_input
        assert words in message if words else not message
    assert (name in assign_roles(x.assign(y=Y), outputs="y").x) == is_input


def test_codes_in_text_are_said_to_be_taken_as_numbers():
    x = X.assign(grade=RNG.choice(["304", "316", "410"], 24))
    assert "'grade' was taken as numbers" in fit(x)[1]
    assert not fit(x.astype({"grade": "category"}))[1]


@pytest.mark.parametrize("names", [None, [0, 1, 2], ["y1", "y2", "y3"], ["Output_1", "Output_2", "Output_3"]])
def test_numbered_outputs_are_no_curve(names):
    y = np.column_stack([1e6 * X.a, X.b, X.a * X.b])
    assert fit(y=y if names is None else pd.DataFrame(y, columns=names))[0].output_index is None


def test_an_input_that_matters_only_to_a_small_part_of_a_curve_is_not_called_negligible():
    y = pd.DataFrame({"mass_1": 1e6 * X.a, "mass_2": X.b, "mass_5": X.a * X.b})
    text = " ".join(str(emulate.sensitivity(fit(y=y)[0])).split())
    assert "taken as one quantity" in text and "Under 1%" not in text
    assert fit(y=y, index=False)[0].output_index is None
    by_name = pd.Series({"mass_5": 50, "mass_1": 10, "mass_2": 20})
    assert fit(y=y, index=by_name)[0].output_index.tolist() == [10, 20, 50]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": gp.Matern52(0.5), "prior": "flat"}, "`prior` has no effect"),
        ({"lengths": 0.5, "prior": "flat"}, "`prior` has no effect"),
        ({"x": X.assign(m=list("pqr") * 8), "lengths": {"m": 1}}, "`lengths` has no effect on 'm'"),
        ({"x": X.assign(on=[0, 1] * 12), "trend": "quadratic"}, "other terms: 1 term"),
        ({"trend": lambda x: x.assign(both=x.a + x.b, one=1.0)}, "other terms: 'both'."),
    ],
)
def test_an_option_without_effect_is_named(options, words):
    emulator, message = fit(**options)
    assert words in message and words in " ".join(emulator.notes)


def test_a_start_that_cannot_be_used_is_named():
    both = pd.DataFrame({"u": Y, "v": X.a**2})
    earlier = fit(y=both)[0]
    assert not fit(y=both, start=earlier)[1]
    assert "no lengths for 'w'" in fit(y=both.rename(columns={"v": "w"}), start=earlier)[1]
    assert "`start` has no effect" in fit(y=both, start=earlier, layout="field")[1]
    assert "`start` has no effect" in fit(y=both, start=earlier, kernel=gp.Matern52(0.5))[1]


def test_update_names_a_new_column_that_it_cannot_use():
    emulator, more = fit(X[:20], Y[:20])[0], X[20:].assign(y=Y)
    assert not said(emulator.update, more, more, refit=False)[1]
    assert "ignored: 'depth'" in said(emulator.update, more.assign(depth=[1, 2, 3, 4]), more, refit=False)[1]


def test_a_classifier_names_what_it_leaves_out():
    x = X.assign(c=RNG.random(24), g=9.81)
    message = said(emulate.classify, x, Y > 1, space={"a": (0, 1), "b": (0, 1), "g": 9.81}, exclude=[3])[1]
    assert "not taken as inputs: 'c'" in message and "Left out as asked" in message and "ignored: 'g'" in message


def test_searches_say_which_inputs_they_keep_whole():
    x = X.assign(a=X.a + 0.1, gap=[0.0, 1.0] * 12, fins=RNG.integers(3, 9, 24), on=RNG.integers(2, size=24))
    for space in (None, designs.Space.spanning(x, log=["a"])):
        emulator = fit(x, space=space)[0]
        assert "whole numbers are tried for gap and fins," in said(emulate.next_runs, emulator, 2)[1]
        assert "whole numbers are tried for gap and fins," in said(emulate.optimize, emulator)[1]
