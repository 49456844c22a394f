"""Other libraries behind one interface: `fit(x, y)` returns `predict`, and `predict(x)` gives (mean, sd).

Inputs are on the unit cube. Install the libraries with: pip install ".[peers]"
"""

import numpy as np


def scikit_learn(x, y, smoothness=2.5, noise=False):
    """A length per input, and three starts."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    lengths = kernels.Matern(np.ones(x.shape[1]), (1e-2, 1e3), nu=smoothness)
    kernel = kernels.ConstantKernel(1.0, (1e-3, 1e6)) * lengths
    kernel = kernel + kernels.WhiteKernel(1e-4, (1e-10, 1.0)) if noise else kernel
    model = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    model.fit(x, y)
    return lambda new, sd=True: model.predict(new, return_std=sd)


def libkriging(x, y, kernel="matern5_2"):
    import pylibkriging

    model = pylibkriging.Kriging(np.array(y, dtype=float), np.array(x, order="F"), kernel, "constant", True)

    def predict(new, sd=True):
        # It holds several points x runs matrices at once, so large questions are asked in parts.
        parts = [model.predict(np.array(part, order="F"), sd, False, False) for part in _parts(new)]
        mean, spread = (np.concatenate([part[k].ravel() for part in parts]) for k in (0, 1))
        return (mean, spread) if sd else mean

    return predict


def smt(x, y):
    from smt.surrogate_models import KRG

    model = KRG(print_global=False)
    model.set_training_values(x, y)
    model.train()
    return _from_variances(model.predict_values, model.predict_variances)


def egobox(x, y):
    import egobox

    model = egobox.Gpx.builder(corr_spec=egobox.CorrelationSpec.MATERN52).fit(x, y)
    return _from_variances(model.predict, model.predict_var)


def gpboost(x, y):
    """Vecchia's approximation, with a length per input."""
    import gpboost

    model = gpboost.GPModel(gp_coords=x, cov_function="matern_ard", cov_fct_shape=2.5, gp_approx="vecchia")
    centre, spread = y.mean(), y.std()
    model.fit(y=(y - centre) / spread)

    def predict(new):
        answer = model.predict(gp_coords_pred=new, predict_var=True)
        return centre + spread * answer["mu"], spread * np.sqrt(answer["var"])

    return predict


def botorch(x, y):
    """Not in the extra, as it brings PyTorch: pip install botorch"""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    model = SingleTaskGP(torch.tensor(x), torch.tensor(y[:, None]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))

    def moment(name):
        return lambda new: getattr(model.posterior(torch.tensor(new)), name).detach().numpy()

    return _from_variances(moment("mean"), moment("variance"))


def _from_variances(means, variances):
    def predict(new, sd=True):
        mean = np.concatenate([means(part).ravel() for part in _parts(new)])
        return (mean, np.sqrt(np.concatenate([variances(part).ravel() for part in _parts(new)]))) if sd else mean

    return predict


def _parts(points):
    return np.array_split(points, -(-len(points) // 2000))
