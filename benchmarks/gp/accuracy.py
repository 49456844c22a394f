"""Accuracy of `emulate.gp` on public data: python -m benchmarks.gp.accuracy [ato] [pop2] [classes]"""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.common.places import SHARED
from benchmarks.common.timing import clocked
from emulate import gp

DATA = SHARED / "data"


def read(name):
    meta = json.loads((DATA / name / "meta.json").read_text())
    tables = [pd.read_csv(DATA / name / f"{part}.csv") for part in ("train", "test")]
    return meta, *((table[meta["inputs"]].to_numpy(float), table[meta["outputs"][0]].to_numpy()) for table in tables)


def ato():
    """hetGP's score, on its scale of the output. Higher is better."""
    meta, *parts = read("ato_inventory")
    published = meta["published"]
    (x, y), (x_test, y_test) = (((x - 1) / 19, (y - published["Zm"]) / published["Zv"] ** 0.5) for x, y in parts)
    product = gp.Anova(gp.Matern52(np.ones(8)), gp.Parameter(np.ones(8), fixed=True))
    anova = gp.Anova(gp.Matern52(np.ones(8)), np.full(8, 0.9))
    kernels = {"radial": anova.factor, "product": product, "ANOVA": anova, "warped": gp.Warped(anova, np.zeros(8))}
    for name, kernel in kernels.items():
        for noise, method in [("constant", gp.fit), ("varying", gp.fit_varying_noise)]:
            fitting, fit = clocked(method, gp.Model(kernel, likelihood=gp.ConstantNoise()), x, y)
            predicting, (mean, variance) = clocked(fit.predict, x_test, noise=True)
            squares = (y_test - mean) ** 2 / variance
            print(
                f"{name} Matern 5/2, {noise} noise: evidence {fit.log_evidence:.0f}, "
                f"score {np.mean(-squares - np.log(variance)):.3f}, "
                f"{np.mean(squares < 1.96**2):.1%} inside 95% intervals, {fitting + predicting:.0f} s"
            )
    print(f"hetGP, published: {published['hetgp_test_score']:.3f}")


def pop2():
    _, (x, y), (x_test, y_test) = read("pop2_crashes")

    def report(name, chances):
        print(f"{name}: AUC {roc_auc_score(y_test, chances):.4f}, log loss {log_loss(y_test, chances):.4f}")

    for kind in (gp.Gaussian, gp.Matern52):
        for inference in (gp.Laplace(), gp.EP()):
            lengths = gp.Parameter(np.full(18, 18**0.5), prior=gp.LogNormal(18**0.5, 1.5))
            model = gp.Model(kind(lengths) * gp.Parameter(10.0, prior=gp.LogNormal(10.0, 2.0)), likelihood=gp.Probit())
            fit = gp.fit(model, x, y, inference, tolerance=1e-3)
            report(
                f"{kind.__name__}, {type(inference).__name__}, evidence {fit.log_evidence:.1f}", fit.response(x_test)
            )
    for name, lengths in [("one length", 1.0), ("a length per input", np.ones(18))]:
        report(
            f"scikit-learn, {name}", GaussianProcessClassifier(1.0 * RBF(lengths)).fit(x, y).predict_proba(x_test)[:, 1]
        )


def classes():
    """Three separable classes of two inputs: the mean log loss over 5 seeds, with 60 runs to fit and 600 to test."""
    kernel = gp.Gaussian([1.0, 1.0]) * gp.Parameter(1.0, prior=gp.LogNormal(10.0, 2.0))
    for link, inference in [(gp.Probit(), gp.OneAgainstRest()), (gp.Softmax(3), gp.Laplace())]:
        losses = []
        for seed in range(5):
            x = np.random.default_rng(seed).random((660, 2))
            y = np.digitize(x[:, 0] + 0.3 * np.sin(5 * x[:, 1]), [0.35, 0.75])
            fit = gp.fit(gp.Model(kernel, likelihood=link), x[:60], y[:60], inference)
            losses.append(log_loss(y[60:], fit.response(x[60:])))
        print(f"{type(link).__name__}, {type(inference).__name__}: log loss {np.mean(losses):.2f}")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["ato", "pop2", "classes"]:
        {"ato": ato, "pop2": pop2, "classes": classes}[case]()
