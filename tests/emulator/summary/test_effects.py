import numpy as np
import pytest

import designs
import emulate

SPACE = designs.Space({"width": (3, 30), "load": (1, 2), "angle": (0, 3), "idle": (0, 1), "metal": ["a", "b", "c"]})


@pytest.fixture(scope="module")
def details():
    x = designs.maxpro(SPACE, 50)
    y = 0.1 * x["width"] - 3 / (3 - x["load"]) + np.sin(x["angle"]) + 0.5 * (x["metal"] == "b")
    return emulate.fit(x, y.rename("gain"), space=SPACE).details()


def test_each_inputs_effect_is_that_of_the_simulator(details):
    true = {"width": 2.7, "load": 1.5, "angle": 1.0, "idle": 0.0, "metal": 0.5}
    assert details.effects["effect"].to_dict() == pytest.approx(true, abs=0.1)
    responses = ["rises", "falls", "rises and falls", "hardly changes", "differs by level"]
    assert details.effects["response"].tolist() == responses


def test_the_automatic_model_prints_no_lengths_and_names_no_idle_input(details):
    assert "length" not in str(details) and "idle" not in details.description
