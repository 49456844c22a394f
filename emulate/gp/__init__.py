"""Gaussian processes on plain arrays: the mathematics under the emulator."""

from emulate.gp.chains import Chains
from emulate.gp.classes import RobustMax, Softmax
from emulate.gp.contract import check_gradient, check_kernel
from emulate.gp.contrasts import OneAgainstRest
from emulate.gp.ep import EP
from emulate.gp.exact import Exact, ExactPosterior
from emulate.gp.fitting import Fit, fit, inference_for, log_evidence
from emulate.gp.iterative import ConjugateGradients
from emulate.gp.kernels import (
    Anova,
    Constant,
    Formula,
    Gaussian,
    Gibbs,
    Kernel,
    Levels,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    NeuralNetwork,
    Periodic,
    Projected,
    Radial,
    RationalQuadratic,
    Subset,
    Surface,
    Terms,
    Warped,
)
from emulate.gp.laplace import Laplace
from emulate.gp.latent import LatentPosterior
from emulate.gp.likelihoods import ConstantNoise, KnownNoise, Likelihood, Noise, NoNoise, VaryingNoise
from emulate.gp.links import Exponential, Link, Logit, Poisson, Probit
from emulate.gp.means import Mean, Polynomial
from emulate.gp.model import Evidence, Inference, Model, Posterior
from emulate.gp.optimizer import Curvature, Optimum, maximize
from emulate.gp.parameters import Parameter, Prior
from emulate.gp.priors import Gamma, InverseGamma, LogNormal, Normal
from emulate.gp.replicated import Replicated
from emulate.gp.results import draw_prior
from emulate.gp.sampler import run_chains
from emulate.gp.sampling import Sampled, sample
from emulate.gp.softmax import SoftmaxPosterior
from emulate.gp.tables import parameter_table
from emulate.gp.varying import fit_varying_noise
from emulate.gp.vecchia import Vecchia

__all__ = [
    "EP",
    "Anova",
    "Chains",
    "ConjugateGradients",
    "Constant",
    "ConstantNoise",
    "Curvature",
    "Evidence",
    "Exact",
    "ExactPosterior",
    "Exponential",
    "Fit",
    "Formula",
    "Gamma",
    "Gaussian",
    "Gibbs",
    "Inference",
    "InverseGamma",
    "Kernel",
    "KnownNoise",
    "Laplace",
    "LatentPosterior",
    "Levels",
    "Likelihood",
    "Linear",
    "Link",
    "LogNormal",
    "Logit",
    "Matern12",
    "Matern32",
    "Matern52",
    "Mean",
    "Model",
    "NeuralNetwork",
    "NoNoise",
    "Noise",
    "Normal",
    "OneAgainstRest",
    "Optimum",
    "Parameter",
    "Periodic",
    "Poisson",
    "Polynomial",
    "Posterior",
    "Prior",
    "Probit",
    "Projected",
    "Radial",
    "RationalQuadratic",
    "Replicated",
    "RobustMax",
    "Sampled",
    "Softmax",
    "SoftmaxPosterior",
    "Subset",
    "Surface",
    "Terms",
    "VaryingNoise",
    "Vecchia",
    "Warped",
    "check_gradient",
    "check_kernel",
    "draw_prior",
    "fit",
    "fit_varying_noise",
    "inference_for",
    "log_evidence",
    "maximize",
    "parameter_table",
    "run_chains",
    "sample",
]
