import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import designs
import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


def truth(x):
    return 3 + np.sin(4 * x[:, 0]) + x[:, 1]


@pytest.fixture(scope="module")
def emulator():
    x = designs.maximin(2, 40)
    return emulate.fit(x, np.random.default_rng(0).normal(truth(x), 0.02), kernel="matern52", noise=0.02)


@pytest.fixture(scope="module")
def check(emulator):
    """Far noisier than the training runs, with replicates of those and of each other that differ in noise."""
    rng = np.random.default_rng(1)
    x = np.vstack([np.repeat(rng.random((15, 2)), 2, axis=0), emulator.runs.x.to_numpy()[:10]])
    sds = rng.uniform(0.05, 0.6, len(x))
    return x, rng.normal(truth(x), sds), sds


def test_each_run_is_judged_by_its_own_noise(emulator, check):
    x, y, sds = check
    validation = emulate.validate(emulator, x, y, noise=sds)
    errors, covariance = y - emulator.mean(x), emulator.covariance(x, noise=False) + np.diag(sds**2)
    np.testing.assert_allclose(validation.standardized_errors, errors / np.sqrt(np.diag(covariance)))
    assert validation.mahalanobis.distance == pytest.approx(errors @ np.linalg.solve(covariance, errors))
    assert validation.verdict == "valid"
    assert "noise was not given" not in " ".join(str(validation).split())


def test_what_is_assumed_without_it_is_said(emulator, check):
    validation = emulate.validate(emulator, *check[:2])
    assert validation.verdict == "invalid"
    assert "as noisy as the nearest training run" in " ".join(str(validation).split())


def test_noise_follows_its_run_past_failures_and_reordering(emulator, check):
    ids = pd.RangeIndex(len(check[0]), name="run")
    x, y, sds = pd.DataFrame(check[0], ids, emulator.inputs), pd.Series(check[1], ids), pd.Series(check[2], ids)
    expected = emulate.validate(emulator, x[1:], y[1:], noise=sds[1:])
    y[0] = sds[0] = np.nan
    validation = emulate.validate(emulator, x, y, noise=sds[::-1])
    assert validation.mahalanobis.distance == pytest.approx(expected.mahalanobis.distance)


def test_noise_goes_through_a_transform():
    rng, x, new = np.random.default_rng(2), designs.maximin(2, 40), designs.sobol(2, 16)
    y, check = np.exp(truth(x)), rng.lognormal(truth(new), 0.05)
    emulator = emulate.fit(x, rng.normal(y, 0.01 * y), kernel="matern52", transform="log", noise=0.01 * y)
    median, one_sd_up = emulator.predict(new, noise=False).quantile([0.5, ndtr(1)])
    expected = np.log(check / median) / np.hypot(np.log(one_sd_up / median), 2.0 / median)
    np.testing.assert_allclose(emulate.validate(emulator, new, check, noise=2.0).standardized_errors, expected)


def test_noise_that_cannot_apply_is_refused(emulator, check):
    x, y, sds = check
    with pytest.raises(emulate.InputError, match="Cross-validation uses"):
        emulate.validate(emulator, noise=0.1)
    with pytest.raises(emulate.InputError, match="40 of them"):
        emulate.validate(emulator, x, y, noise=sds[:5])
    with pytest.raises(emulate.InputError, match="fitted with known noise"):
        emulate.validate(emulate.fit(x, y, kernel="matern52", noise="estimate"), x, y + 0.1, noise=sds)
