"""Curves whose features move from run to run: the default fit against a plain field.

python -m benchmarks.accuracy.moving_features [--runs 40] [--seed 0] [--kernel auto] [NAME ...]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import designs
import emulate

SPACE = designs.Space(dict.fromkeys("abc", (0.0, 1.0)))
T, F = np.linspace(0, 1, 151), np.geomspace(1, 1000, 151)


def resonance(a, b, c):
    """The gain of a damped oscillator, on a logarithmic axis."""
    ratio, damping = F / (30 * np.sqrt((1 + 8 * a) / (1 + 3 * b))), 0.08 + 0.1 * c
    return (1 + 0.5 * b) / np.hypot(1 - ratio**2, 2 * damping * ratio)


def pulse(a, b, c):
    """A peak of varying height and width, on a background that stays where it is."""
    centre = 0.25 + 0.35 * a + 0.15 * b**2
    return (1 + b) * np.exp(-(((T - centre) / (0.03 + 0.02 * c)) ** 2)) + 0.3 * c * np.sin(3 * T)


def two_peaks(a, b, c):
    return (1 + c) / (1 + ((T - 0.15 - 0.25 * a) / 0.025) ** 2) + (2 - a) / (1 + ((T - 0.6 - 0.25 * b * c) / 0.03) ** 2)


def front(a, b, c):
    return (1 + c) * (1 - np.tanh((T - 0.2 - 0.5 * a * (1 + b) / 2) / (0.015 + 0.015 * b))) / 2


def onset(a, b, c):
    """Nothing happens until a delay has passed, and then the curve rises with a kink."""
    return (1 + b) * -np.expm1(-np.maximum(T - 0.1 - 0.4 * a - 0.1 * np.sin(3 * c), 0) / (0.05 + 0.1 * c))


def ringing(a, b, c):
    """A step response, whose every peak moves."""
    rate = 25 * np.sqrt((1 + 3 * a) / (1 + b))
    return 1 - np.exp(-(0.1 + 0.2 * c) * rate * T) * np.cos(rate * T)


def still_peak(a, b, c):
    return (1 + a * b) * np.exp(-(((T - 0.5) / (0.05 + 0.03 * c)) ** 2)) + np.sin(2 * b) * T


def decay(a, b, c):
    return (1 + a) * np.exp(-(1 + 4 * b) * T) + c * T**2


CURVES = {each.__name__: each for each in (resonance, pulse, two_peaks, front, onset, ringing, still_peak, decay)}


def simulate(name: str, x: pd.DataFrame) -> pd.DataFrame:
    names = [f"v_{place:.6g}" for place in (F if name == "resonance" else T)]
    return pd.DataFrame([CURVES[name](*row) for row in x.to_numpy()], x.index, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CURVES))
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kernel", default="auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    x, new = designs.maxpro(SPACE, options.runs, seed=options.seed), designs.sobol(SPACE, 256, seed=99)
    print("curve       aligned  error: field  default  ratio  coverage: field  default  at the feature  seconds")
    for name in options.names:
        truth, errors, held, seconds = simulate(name, new).to_numpy(), [], [], []
        for layout in ("field", "auto"):
            start = time.process_time()
            emulator = emulate.fit(x, simulate(name, x), space=SPACE, kernel=options.kernel, layout=layout)
            seconds.append(time.process_time() - start)
            predicted = emulator.predict(new.to_numpy(), quiet=True)
            low, high = predicted.interval()
            errors.append(np.sqrt(np.mean((predicted.mean - truth) ** 2) / truth.var(axis=0).mean()))
            held.append((low <= truth) & (truth <= high))
        # The feature is taken to be where a run's curve is steepest: a twentieth of its points.
        steepest = np.argsort(-np.abs(np.gradient(truth, axis=1)), axis=1)[:, : len(T) // 20]
        aligned = "yes" if emulator.blocks[0].structure.alignment else "no"
        print(
            f"{name:12}{aligned:7}{errors[0]:14.4f}{errors[1]:9.4f}{errors[1] / errors[0]:7.2f}{held[0].mean():17.2f}"
            f"{held[1].mean():9.2f}{np.take_along_axis(held[1], steepest, 1).mean():16.2f}"
            f"{seconds[0]:7.1f}{seconds[1]:6.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
