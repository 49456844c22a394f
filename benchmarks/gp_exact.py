"""One Matern 5/2 emulator of the piston beside its peers: python benchmarks/gp_exact.py RUNS [PEER ...] [predict]

Peers are sklearn, libkriging and egobox. Errors are root mean squares over the output's standard deviation.
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import problems

import emulate


def piston(count, seed):
    """Random runs in the unit cube of the piston's cycle time."""
    x = np.random.default_rng(seed).random((count, 7))
    return x, problems.piston(x)


def fastest(work, *arguments, seconds=1.0):
    """The answer, and the least time of as many calls as start within `seconds`."""
    times = []
    while sum(times) < seconds:
        began = time.perf_counter()
        answer = work(*arguments)
        times.append(time.perf_counter() - began)
    return answer, min(times)


# Each gives a function for the mean, and one for the mean and the standard deviation.
def ours(x, y):
    em = emulate.fit(x, y, kernel="matern52")
    return em.mean, lambda x: ((p := em.predict(x)).mean, p.sd)


def sklearn(x, y):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.Matern(np.ones(7), nu=2.5)
    model = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0).fit(x, y)
    return model.predict, lambda x: model.predict(x, return_std=True)


def libkriging(x, y):
    from pylibkriging import Kriging

    model = Kriging(y, x, "matern5_2")

    def in_pieces(x, with_sd):  # 100,000 points at once are too many for it
        return np.hstack([model.predict(x[at : at + 1000], with_sd)[0].ravel() for at in range(0, len(x), 1000)])

    return lambda x: in_pieces(x, False), lambda x: in_pieces(x, True)


def egobox(x, y):
    from egobox import CorrelationSpec, Gpx

    model = Gpx.builder(corr_spec=CorrelationSpec.MATERN52, seed=0).fit(x, y)
    return model.predict, lambda x: (model.predict(x), model.predict_var(x))


def main(runs, *words):
    (x, y), (new, truth) = piston(int(runs), 0), piston(100_000, 1)
    for fit in [ours, *(peer for peer in (sklearn, libkriging, egobox) if peer.__name__ in words)]:
        fit(x[:30], y[:30])
        (mean, both), seconds = fastest(fit, x, y)
        error = np.sqrt(np.mean((mean(new[:2000]).ravel() - truth[:2000]) ** 2)) / truth.std()
        print(f"{fit.__name__}: fit {seconds:.3f} s, error {error:.5f}", flush=True)
        if "predict" in words:
            times = fastest(both, new)[1], fastest(mean, new)[1], 1e6 * fastest(both, new[:1], seconds=0.1)[1]
            print(
                "  100,000 points {:.3f} s, their mean alone {:.3f} s, one point {:.0f} us".format(*times), flush=True
            )
            if fit is ours:
                tracemalloc.start()
                both(new)
                print(f"  {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB extra")
                tracemalloc.stop()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
