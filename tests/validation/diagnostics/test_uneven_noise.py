import numpy as np
import pytest

import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

NOISES = {"rising": lambda x: 0.02 * 20 ** x["a"], "in the middle": lambda x: 0.4 / 20 ** abs(2 * x["a"] - 1)}


def noisy_runs(x, sd, seed):
    return x, np.random.default_rng(seed).normal(np.sin(3 * x["b"]), sd(x))


@pytest.mark.parametrize("sd", NOISES.values(), ids=NOISES)
def test_one_level_for_noise_that_varies_is_suspect(points, sd):
    training, check = noisy_runs(points(200, 0), sd, 2), noisy_runs(points(100, 1), sd, 3)
    emulator = emulate.fit(*training, kernel="matern52", noise="estimate")
    for validation in emulate.validate(emulator, *check), emulate.validate(emulator, folds="loo"):
        assert validation.verdict == "suspect"
        assert "changes with a," in validation.verdict.findings["Likely cause"]
        assert 'noise="varying"' in validation.verdict.findings["What to do"]
    repaired = emulate.fit(*training, kernel="matern52", noise="varying")
    assert "varying" not in str(emulate.validate(repaired, *check).verdict.reasons)


def test_constant_noise_is_seldom_called_uneven(points):
    x, rng = points(160, 0), np.random.default_rng(1)
    y = rng.normal(np.sin(3 * x[["b"]].to_numpy()), 0.1, (160, 100))
    emulator = emulate.fit(x[:60], y[:60], kernel="matern52", lengths=1.0, noise="estimate", layout="separate")
    validation = emulate.validate(emulator, x[60:], y[60:])
    assert all(d.rests_on_constant_noise for d in validation.diagnostics)
    assert sum(bool(d.noise_varies_with()) for d in validation.diagnostics) <= 4
    assert "noise varies" not in validation.verdict.headline


def test_errors_that_dwarf_the_noise_are_not_blamed_on_it(points, simulator):
    x, check = points(40, 0), points(100, 1)
    emulator = emulate.fit(x, simulator(x), kernel="matern52", noise="estimate")
    verdict = emulate.validate(emulator, check, simulator(check) + check["a"] ** 4).verdict
    assert "high values of a" in verdict.findings["Likely cause"]
    assert "varying" not in verdict.findings["What to do"]


def test_a_curve_is_judged_by_all_its_outputs(points):
    x, along = points(200, 0), np.linspace(1, 2, 30)
    y = np.outer(noisy_runs(x, NOISES["rising"], 2)[1], along)
    emulator = emulate.fit(x[:100], y[:100], kernel="matern52", noise="estimate", layout="field")
    verdict = emulate.validate(emulator, x[100:], y[100:]).verdict
    assert verdict == "suspect"
    assert 'noise="varying"' in verdict.findings["What to do"]
