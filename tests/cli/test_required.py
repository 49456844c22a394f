from pathlib import Path

import numpy as np
import pytest

import emulate


@pytest.fixture(scope="module")
def classifier():
    x = np.random.default_rng(0).random((20, 2))
    return emulate.classify(x, x[:, 0] > 0.5)


@pytest.mark.parametrize(
    "arguments",
    ["sensitivity", "uncertainty", "next -n 3", "optimize", "match seen.csv", "calibrate seen.csv", "report"],
)
def test_every_analysis_command_refuses_a_classifier(command, classifier, arguments):
    classifier.save("crashes.emu")
    Path("seen.csv").write_text("y\n1\n")
    name, *rest = arguments.split()
    result = command(name, "crashes.emu", *rest)
    assert result.status == 2
    assert "crashes.emu is a classifier" in result.err


@pytest.mark.parametrize(
    ("name", "arguments"),
    {
        "sensitivity": {},
        "uncertainty": {},
        "optimize": {},
        "next_runs": {"n": 3},
        "history_match": {"observed": {"y": 1}},
        "calibrate": {"observed": {"y": 1}},
        "abc": {"threshold": 1},
    }.items(),
)
def test_every_analysis_function_refuses_a_classifier(classifier, name, arguments):
    with pytest.raises(emulate.InputError, match="is a classifier"):
        getattr(emulate, name)(classifier, **arguments)
    with pytest.raises(emulate.InputError, match="of type str"):
        getattr(emulate, name)("model.emu", **arguments)
