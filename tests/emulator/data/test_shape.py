import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.emulator.data.shape import require_few_inputs


def table(runs, inputs):
    return pd.DataFrame(np.random.default_rng(0).random((runs, inputs)))


@pytest.mark.parametrize("runs", [5, 50, 400])
def test_thousands_of_inputs_are_refused_before_any_search(runs, monkeypatch):
    monkeypatch.setattr("emulate.emulator.data.encoding.Encoding.of", None)
    x = table(runs, 3000)
    with pytest.raises(emulate.InputError, match=f"3,000 inputs in {runs} runs.*transposed"):
        emulate.fit(x.to_numpy(), x[0].to_numpy())
    with pytest.raises(emulate.InputError, match="transposed"):
        emulate.classify(x, x[0] > 0.5)


@pytest.mark.parametrize(
    ("runs", "most", "has_gradients"), [(3, 100, False), (26, 260, False), (101, 1000, False), (3, 1000, True)]
)
def test_the_limit_is_as_the_manual_says(runs, most, has_gradients):
    require_few_inputs(table(runs, most), has_gradients)
    with pytest.raises(emulate.InputError, match=f"the limit is {most:,}"):
        require_few_inputs(table(runs, most + 1), has_gradients)


def test_constant_columns_and_those_outside_the_space_do_not_count():
    x = table(8, 300).add_prefix("x")
    assert emulate.fit(x, x["x0"].to_numpy() ** 2, space={"x0": (0.0, 1.0)}, kernel="matern52").inputs == ["x0"]
    x.iloc[:, 2:] = 1.0
    require_few_inputs(x)


def test_small_transposed_arrays_get_the_same_question():
    x = table(10, 2).to_numpy()
    with pytest.raises(emulate.InputError, match="transposed"):
        emulate.fit(x.T, x[:, 0])
    with pytest.raises(emulate.InputError, match="transposed"):
        emulate.fit(x, x[:, 0], kernel="matern52").predict(x.T)
