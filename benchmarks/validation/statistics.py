"""How often validation raises a false alarm, and what it catches.

python -m benchmarks.validation.statistics alarms | power | fields | noise
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

import designs
import emulate
from emulate.validation.verdict.error_bars import assess_error_bars

ONE_BY_ONE = {"kernel": "matern52", "layout": "separate"}


def matern_draws(x, length, count, rng):
    r = np.sqrt(5) * cdist(x, x) / length
    factor = np.linalg.cholesky((1 + r + r**2 / 3) * np.exp(-r) + 1e-10 * np.eye(len(x)))
    return factor @ rng.standard_normal((len(x), count))


def own_model(runs, checks, inputs, length, count):
    """Training and validation runs of `count` truths drawn from the emulator's own model, one in each output."""
    rng = np.random.default_rng(0)
    x = np.vstack([designs.maximin(inputs, runs, seed=0), rng.random((checks, inputs))])
    y = matern_draws(x, length, count, rng)
    return (x[:runs], y[:runs]), (x[runs:], y[runs:])


def shares(found):
    """Each output of a validation is a truth of its own here, so it is judged with no allowance for the others."""
    verdicts = (
        found if isinstance(found, pd.Series) else pd.Series(assess_error_bars(d).label for d in found.diagnostics)
    )
    return f"{(verdicts != 'valid').mean():.1%} ({(verdicts == 'invalid').mean():.1%})"


def alarms():
    """Sound emulators called suspect or worse, and in brackets invalid."""
    rows = {}
    for runs, checks, inputs, length in [(20, 6, 2, 0.4), (50, 15, 5, 1.0), (100, 15, 5, 1.0)]:
        training, new = own_model(runs, checks, inputs, length, 1000)
        true = emulate.validate(emulate.fit(*training, lengths=length, **ONE_BY_ONE), *new)
        fitted = emulate.fit(training[0], training[1][:, :400], **ONE_BY_ONE)
        fewer = emulate.fit(training[0], training[1][:, :100], **ONE_BY_ONE)
        rows[f"{runs} runs, {inputs} inputs, {checks} checks"] = {
            "true lengths": shares(true),
            "uniform (KS p)": f"{stats.kstest(true.mahalanobis.p_value, 'uniform').pvalue:.2f}",
            "fitted lengths": shares(emulate.validate(fitted, new[0], new[1][:, :400])),
            "cross-validation": shares(emulate.validate(fewer, workers=1)),
        }
    return pd.DataFrame(rows).T


def power():
    """Emulators called suspect or worse (invalid), when their errors are some multiple of what they claim."""
    rows = {}
    for checks in (15, 200):
        training, (x, y) = own_model(50, checks, 5, 1.0, 400)
        emulator = emulate.fit(*training, lengths=1.0, **ONE_BY_ONE)
        mean = emulator.mean(x)
        rows[f"{checks} checks"] = {
            f"x{scale:.2g}": shares(emulate.validate(emulator, x, mean + scale * (y - mean)))
            for scale in (1 / 3, 1 / 2, 1, 1.5, 2, 3)
        }
    return pd.DataFrame(rows).T


def fields():
    """Curves of 60 outputs called suspect or worse (invalid), when errors are a multiple of those claimed."""
    rows, t = {}, np.linspace(0, 1, 60)
    for patterns in (2, 20):
        shapes = np.cos(np.pi * np.outer(np.arange(patterns), t))
        (x, y), (new, y_new) = own_model(40, 15, 3, 0.8, 100 * patterns)
        scales = {"sound": 1.0, "x2": 2.0, "x4 in a tenth": np.where(t < 0.1, 4.0, 1.0)}
        verdicts = {name: [] for name in scales}
        for columns in np.arange(100 * patterns).reshape(100, patterns):
            emulator = emulate.fit(x, y[:, columns] @ shapes, kernel="matern52", lengths=0.8, layout="field")
            mean = emulator.mean(new)
            for name, scale in scales.items():
                simulated = mean + scale * (y_new[:, columns] @ shapes - mean)
                verdicts[name].append(str(emulate.validate(emulator, new, simulated).verdict))
        rows[f"{patterns} patterns"] = {name: shares(pd.Series(found)) for name, found in verdicts.items()}
    return pd.DataFrame(rows).T


def noise():
    """Emulators of constant noise that are told it varies, by the ratio of the true sd at the two ends of an input."""
    rng, columns = np.random.default_rng(0), {}
    (x, y), (new, y_new) = own_model(100, 200, 3, 1.0, 200)
    for ratio in (1, 3, 20):
        sd, sd_new = (0.2 * ratio ** (points[:, :1] - 0.5) for points in (x, new))
        emulator = emulate.fit(x, rng.normal(y, sd), noise="estimate", lengths=1.0, **ONE_BY_ONE)
        simulated, columns[f"x{ratio}"] = rng.normal(y_new, sd_new), {}
        for checks in (30, 200):
            found = emulate.validate(emulator, new[:checks], simulated[:checks]).diagnostics
            columns[f"x{ratio}"][f"{checks} checks"] = f"{np.mean([bool(d.noise_varies_with()) for d in found]):.1%}"
    return pd.DataFrame(columns)


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    studies = {study.__name__: study for study in (alarms, power, fields, noise)}
    for name in sys.argv[1:2] or studies:
        print(studies[name].__doc__, studies[name]().to_string(), "", sep="\n")
