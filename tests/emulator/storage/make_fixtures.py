"""Write a small model file of each kind, with its predictions, into the folder of the present format version.

    python tests/emulator/storage/make_fixtures.py

Files that exist are left alone, because they stand for what users have saved. The folder format_1 was written by this
script under emulate 0.1.0.
"""

import json
import tempfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import designs
import emulate
from emulate import gp
from emulate.study.joining import curves_from_long

PLANE = designs.Space({"a": (0, 1), "b": (2, 4)})
CUBE = designs.Space(dict.fromkeys("abcd", (0, 1)))
MIXED = designs.Space(
    {
        "a": designs.LogRange(0.01, 1),
        "b": stats.norm(3, 0.3),
        "coils": designs.Integer(1, 5),
        "metal": ["steel", "brass", "tin"],
        "mesh": designs.Ordinal(["coarse", "medium", "fine"]),
        "g": 9.8,
    }
)
STAR = pd.DataFrame({"a": [0, 0.2, 0.5, 0.8, 1, 0.5, 0.5], "b": [3, 3, 3, 3, 3, 2, 4]})


class Cauchy(gp.Radial):
    def profile(self, squared):
        return 1 / (1 + squared), -1 / (1 + squared) ** 2


def ripple(x):
    return pd.DataFrame({"ripple": np.sin(4 * x.a)})


def allowed(x):
    return x.a * x.b < 3.5


CODE = [Cauchy, ripple, allowed]


def wave(x):
    return (np.sin(4 * x.a) + 0.3 * x.a * x.b**2).rename("y")


def fitted(simulator, runs=14, space=PLANE, **options):
    x = designs.latin_hypercube(space, runs, seed=1)
    return emulate.fit(x, simulator(x), space=space, **options)


def noisy(repeats=1, **options):
    x = pd.concat([designs.latin_hypercube(PLANE, 20, seed=1)] * repeats, ignore_index=True)
    return emulate.fit(x, wave(x) + np.random.default_rng(0).normal(0, 0.05 + 0.3 * x.a), space=PLANE, **options)


def with_gradients():
    """One column has the wrong sign."""
    x = designs.latin_hypercube(PLANE, 16, seed=1)
    gradients = pd.DataFrame({"a": 4 * np.cos(4 * x.a) + 0.3 * x.b**2, "b": -0.6 * x.a * x.b})
    return emulate.fit(x, wave(x), space=PLANE, gradients=gradients)


def classified(label):
    x = designs.latin_hypercube(PLANE, 30, seed=1)
    return emulate.classify(x, label(x), space=PLANE)


def toolbox_kernel():
    length = gp.Parameter(0.5, 0.05, 20.0, gp.Gamma(2.0, 0.5))  # shared by two kernels
    surface = gp.Surface.over(np.random.default_rng(0).random((10, 2)), 3)
    rough = gp.Matern12(length) * gp.Subset(gp.Periodic(), (0,)) + gp.Matern32(length) * 0.1
    trend = gp.Terms(gp.Linear(), gp.Polynomial.of_degree(2, range(2))) + gp.Constant()
    return rough + trend + gp.RationalQuadratic() + gp.NeuralNetwork() + gp.Gibbs(0.5, surface)


def two_fidelities(field=False):
    space = designs.Space({"a": (0, 1), "b": (2, 4), "mesh": designs.Fidelities(["coarse", "fine"], [1, 8])})
    x = designs.nested(space, [16, 6]).drop(index=0)
    y = (wave(x) * np.where(x["mesh"] == "fine", 1 + 0.1 * x["a"], 0.8)).rename("y")
    if field:
        y = pd.DataFrame({f"y_{time}": np.sin(y + time / 3) for time in range(3)})
    return emulate.fit(x, y, space=space, kernel="matern52", layout="field" if field else "auto")


def with_local_variance():
    """As the default fit to many runs is, but with cells so small that the file is too."""
    whole = fitted(lambda x: pd.DataFrame({"y": wave(x), "z": wave(x) ** 2 + x.a}), 40)
    structures = tuple(replace(each, inference=gp.LocalVariance(10, 12)) for each in whole.structures)
    return emulate.Emulator(whole.runs, whole.settings, whole.encoding, structures)


def from_a_long_table():
    x = designs.latin_hypercube(PLANE, 8, seed=1)
    long = x.rename_axis("run").reset_index().merge(pd.DataFrame({"time": [1, 2, 3]}), how="cross")
    table = curves_from_long(long.assign(y=np.sin(wave(long) + long["time"] / 3)), "time").table
    return emulate.fit(table[["a", "b"]], table.filter(like="y_"), space=PLANE, kernel="matern52", layout="field")


MODELS = {
    "additive": lambda: fitted(lambda x: np.sin(6 * x.a) + np.abs(x.b - 0.4) + x.c**3 + np.cos(5 * x.d), 30, CUBE),
    "directions": lambda: fitted(lambda x: np.sin(3 * (x.a + x.b - x.c + 0.5 * x.d)), 30, CUBE),
    "skewed": lambda: fitted(lambda x: np.exp(2 * wave(x.assign(a=x.a**3))), 22),
    "jump": lambda: fitted(lambda x: wave(x) + 9 * (x.a + x.b > 3.5), 24),
    "one_at_a_time": lambda: emulate.fit(STAR, wave(STAR), space=PLANE),
    "mixed_inputs": lambda: fitted(
        lambda x: np.log(x.a) + x.b * (x.metal == "tin") + x.coils / 3 + 0.2 * (x.mesh == "fine"), 24, MIXED
    ),
    "several_outputs": lambda: fitted(lambda x: pd.DataFrame({"p": wave(x), "q": x.a / x.b})),
    "linked_outputs": lambda: fitted(lambda x: pd.DataFrame({"p": wave(x), "q": wave(x) + 0.02 * x.b})),
    "field": lambda: fitted(
        lambda x: pd.DataFrame({f"t_{t}": np.sin(x.a * t / 4) * np.exp(-t / x.b**2) for t in range(1, 23)}),
        layout="field",
    ),
    "curves_that_end_early": lambda: fitted(
        lambda x: pd.DataFrame({f"t_{t}": np.sin(x.a * t / 4 + x.b).mask(t > 30 - 20 * x.a) for t in range(1, 23)}),
        kernel="matern52",
        layout="field",
    ),
    "aligned_curve": lambda: fitted(
        lambda x: pd.DataFrame({f"t_{t}": x.b / (1 + (t - 8 - 12 * x.a) ** 2 / 9) for t in range(30)}),
        10,
        kernel="matern52",
    ),
    "long_table": from_a_long_table,
    "failed_runs": lambda: fitted(
        lambda x: wave(x).mask(x.a > 0.85).mask(x.b < 2.2, -999),
        24,
        kernel="matern52",
        failure_values=[-999],
        exclude=[3],
    ),
    "textbook": lambda: fitted(wave, kernel="gaussian", trend="linear", prior="flat", lengths={"b": 3.0}),
    "quadratic_log_bounds": lambda: fitted(
        lambda x: np.exp(wave(x)), kernel="matern32", trend="quadratic", transform="log", bounds=(0, 200)
    ),
    "units": lambda: fitted(wave, 8, kernel="matern52", units={"a": "mm", "y": "kPa"}),
    "validated": lambda: emulate.validate(fitted(wave, 12, kernel="gaussian", lengths=[2, 9])).repaired(),
    "toolbox_kernel": lambda: fitted(wave, kernel=toolbox_kernel(), prior=gp.InverseGamma(3.0, 1.0)),
    "own_code": lambda: fitted(
        wave, space=designs.Space({"a": (0, 1), "b": (2, 4)}, allowed), kernel=Cauchy([1.0, 1.0]), trend=ripple
    ),
    "mcmc": lambda: fitted(wave, 10, kernel="matern52", inference="mcmc"),
    "vecchia": lambda: fitted(wave, 140, kernel="matern52", inference="vecchia"),
    "local_variance": with_local_variance,
    "noise_estimated": lambda: noisy(noise="estimate"),
    "noise_known": lambda: noisy(kernel="matern52", noise=np.linspace(0.1, 0.3, 20)),
    "noise_varying": lambda: noisy(3, kernel="matern52", noise="varying"),
    "gradients": with_gradients,
    "fidelities": two_fidelities,
    "fidelities_field": lambda: two_fidelities(field=True),
    "guide": lambda: emulate.optimize(fitted(wave, 8), simulator=wave, runs=2).guide,
    "classifier": lambda: classified(lambda x: wave(x) > 1.8),
    "classifier_three": lambda: classified(lambda x: np.select([x.a < 0.3, x.b < 3], ["idle", "slow"], "fast")),
}


def likelihoods():
    """Parts of the toolbox that a file can hold, though no emulator uses them."""
    points = np.array([[0.0], [1.0]])
    links = [gp.Logit(), gp.Poisson(), gp.Exponential(2.0), gp.Softmax(3), gp.RobustMax(3)]
    return [gp.KnownNoise(points, np.array([0.1, 0.2])), *links]


def answers(model, points):
    if isinstance(model, emulate.Classifier):
        return {"probability": model.probability(points)}
    prediction = model.predict(points)
    return {"mean": prediction.mean, "sd": prediction.sd, "failure_probability": model.failure_probability(points)}


def folder_of_this_format():
    with tempfile.TemporaryDirectory() as scratch:
        MODELS["textbook"]().save(Path(scratch, "any.emu"))
        with zipfile.ZipFile(Path(scratch, "any.emu")) as archive:
            version = json.loads(archive.read("model.json"))["format_version"]
    return Path(__file__).with_name("fixtures") / f"format_{version}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    folder = folder_of_this_format()
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in MODELS.items():
        if not (path := folder / f"{name}.emu").exists():
            model = make()
            points = model.space.sample(4, seed=2)
            record = {key: np.asarray(value).tolist() for key, value in answers(model, points).items()}
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps({"points": points.to_dict("list"), **record}) + "\n")
            print(path)
    if folder.name != "format_1" and not (path := folder / "likelihoods.zip").exists():
        from emulate.emulator.storage import archive

        archive.write(path, {"likelihoods": likelihoods()})
