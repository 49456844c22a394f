"""`emulate.gp` beside its peers, in one process: python -m benchmarks.gp.speed [laplace] [ep] [nuts]

It needs scikit-learn, GPy and NumPyro, which are best kept in an environment of their own.
"""

import sys

import numpy as np

from benchmarks.common.places import SHARED
from benchmarks.common.timing import clocked
from emulate import gp

DATA = SHARED / "data"
ZERO = gp.Polynomial(())


def usps():
    data = np.load(DATA / "usps35" / "usps35.npz")
    x, y = data["x_train"], data["y_train"]
    gp.log_evidence(classifier(3, 0, gp.Probit()), x[::50], y[::50])  # loads the compiled loops
    return x, y


def classifier(log_length, log_sd, link):
    return gp.Model(gp.Gaussian(np.exp(log_length)) * np.exp(2 * log_sd), ZERO, link)


def laplace():
    """Both fit the logit model from log l = 3, log sf = 0."""
    from sklearn.gaussian_process import GaussianProcessClassifier
    from sklearn.gaussian_process.kernels import RBF

    x, y = usps()
    seconds, ours = clocked(lambda: gp.fit(classifier(3, 0, gp.Logit()), x, y, gp.Laplace()))
    peer_seconds, theirs = clocked(lambda: GaussianProcessClassifier(1.0 * RBF(np.exp(3))).fit(x, y))
    print(
        f"Laplace fit: {seconds:.2f} s to evidence {ours.log_evidence:.3f}; scikit-learn {peer_seconds:.2f} s to "
        f"{theirs.log_marginal_likelihood_value_:.3f}; {peer_seconds / seconds:.1f} times as fast"
    )


def ep():
    """One evidence with its gradient, from nothing."""
    import GPy

    x, y = usps()
    for log_length, log_sd in [(3, 0), (2.55, 3.96)]:
        model = classifier(log_length, log_sd, gp.Probit())
        kernel = GPy.kern.RBF(x.shape[1], np.exp(2 * log_sd), np.exp(log_length))
        seconds, (value, _) = clocked(gp.log_evidence, model, x, y, gp.EP())
        peer_seconds, theirs = clocked(GPy.models.GPClassification, x, 1.0 * (y[:, None] > 0), kernel)
        print(
            f"EP at {log_length}, {log_sd}: {seconds:.2f} s, evidence {value:.3f}; GPy {peer_seconds:.2f} s, "
            f"{theirs.log_likelihood():.3f}; {peer_seconds / seconds:.1f} times as fast"
        )


def nuts(chains=2, warmup=300, draws=500):
    """The least effective sample size of 9 parameters, over the time with warm-up and compilation, but not imports."""
    import arviz_stats.base  # noqa: F401
    import jax
    import jax.numpy as jnp
    import mici  # noqa: F401
    import numpyro
    from numpyro import distributions

    numpyro.enable_x64()
    rng = np.random.default_rng(0)
    x = rng.random((70, 7))
    y = rng.normal(np.sin(4 * x[:, 0]) + 2 * x[:, 1] * x[:, 2] + x[:, 3] ** 2 + 0.5 * x[:, 4] + 0.2 * x[:, 5], 0.05)
    y = (y - y.mean()) / y.std()
    kernel = gp.Matern52(gp.Parameter(np.ones(7), prior=gp.LogNormal())) * gp.Parameter(1.0, prior=gp.LogNormal())
    noise = gp.ConstantNoise(gp.Parameter(0.01, prior=gp.LogNormal(0.01, 2.0)))
    model = gp.Model(kernel, ZERO, noise, integrate_variance=False)
    seconds, ours = clocked(lambda: gp.sample(model, x, y, chains=chains, warmup=warmup, draws=draws).chains)
    print(f"NUTS: {seconds:.1f} s, {ours.ess.min() / seconds:.0f} effective draws a second")

    def peer_model():
        lengths = numpyro.sample("lengths", distributions.LogNormal().expand([7]))
        variance = numpyro.sample("variance", distributions.LogNormal())
        noise = numpyro.sample("noise", distributions.LogNormal(np.log(0.01), 2.0))
        r = jnp.sqrt(5 * ((x[:, None] - x) ** 2 @ lengths**-2) + 1e-30)
        covariance = variance * (1 + r + r * r / 3) * jnp.exp(-r) + noise * jnp.eye(70)
        numpyro.sample("y", distributions.MultivariateNormal(np.zeros(70), covariance), obs=y)

    def peer(dense):
        settings = {"num_warmup": warmup, "num_samples": draws, "num_chains": chains, "chain_method": "sequential"}
        run = numpyro.infer.MCMC(numpyro.infer.NUTS(peer_model, dense_mass=dense), progress_bar=False, **settings)
        run.run(jax.random.PRNGKey(0))
        found = run.get_samples(group_by_chain=True)
        return gp.Chains(ours.names, np.dstack([found["lengths"], found["variance"], found["noise"]]), ours.divergent)

    for dense in (False, True):
        peer_seconds, theirs = clocked(peer, dense)
        gaps = np.log(ours.pooled).mean(axis=0) - np.log(theirs.pooled).mean(axis=0)
        errors = np.log(theirs.pooled).std(axis=0) * np.sqrt(1 / ours.ess + 1 / theirs.ess)
        print(
            f"NumPyro, dense_mass={dense}: {peer_seconds:.1f} s, {theirs.ess.min() / peer_seconds:.0f} a second; "
            f"the means of the logarithms agree within {np.abs(gaps / errors).max():.1f} standard errors"
        )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["laplace", "ep", "nuts"]:
        {"laplace": laplace, "ep": ep, "nuts": nuts}[case]()
