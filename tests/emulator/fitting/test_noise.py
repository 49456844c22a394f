"""Random simulators, and fully Bayesian fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import emulate

pytestmark = pytest.mark.filterwarnings("ignore:Outside the range")


def noisy(wave, x, sd, seed=0):
    return wave(x) + sd * np.random.default_rng(seed).standard_normal(len(x))


def inside(prediction, truth):
    low, high = prediction.interval()
    return (low <= truth) & (truth <= high)


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_estimated_noise_is_found_and_can_be_left_out(design, wave, kernel):
    x, new = np.repeat(design(40, 2), 5, axis=0), design(1000, 2, 1)
    emulator = emulate.fit(x, noisy(wave, x, 0.2), kernel=kernel, noise="estimate")
    run, mean = emulator.predict(new), emulator.predict(new, noise=False)
    assert emulator.details().noise == pytest.approx(0.2, rel=0.1)
    assert_allclose(np.sqrt(run.sd**2 - mean.sd**2), 0.2, rtol=0.1)
    assert 0.92 < inside(run, noisy(wave, new, 0.2, 1)).mean() < 0.98
    assert inside(mean, wave(new)).mean() > 0.88
    assert len(emulator.blocks[0].posteriors[0].x) == 40
    assert not emulator.notes


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_varying_noise_holds_in_quiet_and_loud_places(design, wave, kernel, tmp_path):
    def sd(x):
        return 0.02 * np.exp(3 * x[:, 0])

    x, new = np.repeat(design(50, 2), 4, axis=0), design(2000, 2, 1)
    emulate.fit(x, noisy(wave, x, sd(x)), kernel=kernel, noise="varying").save(tmp_path / "model.emu")
    prediction = emulate.load(tmp_path / "model.emu").predict(new)
    held, quiet = inside(prediction, noisy(wave, new, sd(new), 1)), new[:, 0] < 0.5
    assert held[quiet].mean() > 0.9 and held[~quiet].mean() > 0.9
    assert prediction.sd[~quiet].mean() > 3 * prediction.sd[quiet].mean()


def test_known_noise_agrees_with_scikit_learn(design, wave):
    x, new, sds = design(25, 2), design(10, 2, 1), np.linspace(0.5, 8, 25)
    y = 30 * noisy(wave, x, sds / 30)
    emulator = emulate.fit(x, y, kernel="gaussian", lengths=[0.3, 0.5], noise=sds)
    kernel = emulator.details().variance * kernels.RBF([0.3, 0.5]) + 1e9  # a vast constant is a flat prior on the mean
    expected = GaussianProcessRegressor(kernel, alpha=sds**2, optimizer=None).fit(x, y).predict(new, return_std=True)
    prediction = emulator.predict(new, noise=False)
    assert_allclose([prediction.mean, prediction.sd], expected, rtol=1e-3)


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_known_noise_stays_with_its_runs(table, kernel, tmp_path):
    x, y = table
    sds = pd.Series(np.linspace(0, 0.3, len(y)), y.index)
    first = emulate.fit(x[:20], y[:20], kernel=kernel, noise=sds[:20][::-1])
    first.update(x[20:], y[20:], noise=sds[20:], refit=False).without([3]).save(tmp_path / "model.emu")
    emulator = emulate.load(tmp_path / "model.emu")
    assert_allclose(emulator.predict(x).sd ** 2 - emulator.predict(x, noise=False).sd ** 2, sds**2, atol=1e-12)
    assert emulator.mean(x).iloc[0] == pytest.approx(y.iloc[0], abs=1e-4)
    with pytest.raises(emulate.InputError, match="Give `noise` for the new runs"):
        first.update(x[20:], y[20:])
    with pytest.raises(emulate.InputError, match="'lift' of run 13 has the noise -1"):
        emulate.fit(x, y, noise=sds.mask(sds.index == 13, -1))


def test_sampled_lengths_match_quadrature_over_them():
    x, new = np.array([0.0, 0.13, 0.35, 0.5, 0.72, 0.8, 1.0]), np.array([0.24, 0.61, 0.9])
    y, prior = np.sin(7 * x), emulate.gp.LogNormal(0.3, 1.0)
    logs = np.linspace(-5, 3, 81)
    fits = [emulate.fit(x, y, kernel="matern52", lengths=np.exp(log)) for log in logs]
    evidence = [emulate.gp.log_evidence(emulate.gp.Model(emulate.gp.Matern52(np.exp(log))), x, y)[0] for log in logs]
    weights = np.exp(evidence - 0.5 * (logs - np.log(0.3)) ** 2)
    means, sds = (np.array([getattr(fit.predict(new), name) for fit in fits]) for name in ("mean", "sd"))
    mean = np.average(means, 0, weights)
    sd = np.sqrt(np.average(sds**2 + (means - mean) ** 2, 0, weights))
    emulator = emulate.fit(x, y, kernel="matern52", prior=prior, inference="mcmc")
    assert_allclose((emulator.mean(new) - mean) / sd, 0, atol=0.2)
    assert_allclose(emulator.predict(new).sd, sd, rtol=0.25)
    assert "24 draws" in emulator.details().description


def test_chains_that_have_not_converged_say_so(table, monkeypatch):
    sample = emulate.gp.sample
    monkeypatch.setattr(emulate.gp, "sample", lambda *args, **options: sample(*args, draws=10, warmup=20))
    with pytest.warns(emulate.EmulatorWarning, match="chains for 'lift' have not converged"):
        emulate.fit(*table, inference="mcmc")


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_known_noise_follows_reordered_outputs_and_allows_replicates(table, kernel):
    x, y = table
    sds = np.linspace(0.01, 0.3, len(y))
    emulator = emulate.fit(x, y[::-1], kernel=kernel, noise=sds[::-1]).update(x[:1], y[:1] + 0.01, noise=0.01)
    assert_allclose(emulator.runs.sds[:, 0], [*sds, 0.01])
    assert emulator.mean(x).iloc[0] == pytest.approx(y.iloc[0] + 0.005, abs=0.005)
