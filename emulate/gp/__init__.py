"""Gaussian processes on plain arrays: the mathematics under the emulator."""

from emulate.gp.contract import check_gradient, check_kernel
from emulate.gp.exact import Exact, ExactPosterior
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
    Radial,
    RationalQuadratic,
    Subset,
    Surface,
    Terms,
    Warped,
)
from emulate.gp.likelihoods import ConstantNoise, KnownNoise, Likelihood, Noise, NoNoise, VaryingNoise
from emulate.gp.means import Mean, Polynomial
from emulate.gp.model import Evidence, Inference, Model, Posterior
from emulate.gp.optimizer import Optimum, maximize
from emulate.gp.parameters import Parameter, Prior
from emulate.gp.priors import Gamma, InverseGamma, LogNormal, Normal
from emulate.gp.replicated import Replicated

__all__ = [
    "Anova",
    "Constant",
    "ConstantNoise",
    "Evidence",
    "Exact",
    "ExactPosterior",
    "Formula",
    "Gamma",
    "Gaussian",
    "Gibbs",
    "Inference",
    "InverseGamma",
    "Kernel",
    "KnownNoise",
    "Levels",
    "Likelihood",
    "Linear",
    "LogNormal",
    "Matern12",
    "Matern32",
    "Matern52",
    "Mean",
    "Model",
    "NeuralNetwork",
    "NoNoise",
    "Noise",
    "Normal",
    "Optimum",
    "Parameter",
    "Periodic",
    "Polynomial",
    "Posterior",
    "Prior",
    "Radial",
    "RationalQuadratic",
    "Replicated",
    "Subset",
    "Surface",
    "Terms",
    "VaryingNoise",
    "Warped",
    "check_gradient",
    "check_kernel",
    "maximize",
]
