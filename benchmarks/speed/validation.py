"""Seconds to validate on many runs, and with many outputs, and what a second process gains in cross-validation.

python -m benchmarks.speed.validation
"""

import warnings

import numpy as np

import emulate
from benchmarks.common.timing import clocked


def simulator(x, outputs):
    rates = np.linspace(1, 6, outputs)
    return np.sin(rates * x[:, :1]) * x[:, 1:2] + np.abs(x[:, 2:].mean(axis=1, keepdims=True) - rates / 7)


def seconds(emulator, *runs, **options):
    taken, _ = clocked(lambda: str(emulate.validate(emulator, *runs, **options)))
    return f"{taken:.1f} s"


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    x, new = np.random.default_rng(0).random((100, 5)), np.random.default_rng(1).random((50_000, 5))
    for outputs, checks in ((1, 50_000), (600, 500), (100_000, 30)):
        emulator = emulate.fit(x, simulator(x, outputs), kernel="matern52", lengths=1.0)
        print(f"{outputs} outputs, {checks} runs:", seconds(emulator, new[:checks], simulator(new[:checks], outputs)))
    emulator = emulate.fit(new[:20_000], simulator(new[:20_000], 1), kernel="matern52")
    print("20,000 runs, leave-one-out:", seconds(emulator, folds="loo"))
    emulator = emulate.fit(x, simulator(x, 100), kernel="matern52", layout="separate")
    for workers in (1, 2):
        print(f"100 outputs, ten folds, {workers} processes:", seconds(emulator, workers=workers))
