"""Gaussian processes on plain arrays: the mathematics under the emulator."""

from emulate.gp.contract import check_gradient, check_kernel
from emulate.gp.exact import Exact, ExactPosterior
from emulate.gp.kernels import (
    Anova,
    Gaussian,
    Kernel,
    Levels,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    Radial,
    Subset,
    Warped,
)
from emulate.gp.likelihoods import ConstantNoise, NoNoise
from emulate.gp.means import Mean, Polynomial
from emulate.gp.model import Evidence, Inference, Model, Posterior
from emulate.gp.optimizer import Optimum, maximize
from emulate.gp.parameters import Parameter, Prior
from emulate.gp.priors import Gamma, InverseGamma, LogNormal, Normal

__all__ = [
    "Anova",
    "ConstantNoise",
    "Evidence",
    "Exact",
    "ExactPosterior",
    "Gamma",
    "Gaussian",
    "Inference",
    "InverseGamma",
    "Kernel",
    "Levels",
    "Linear",
    "LogNormal",
    "Matern12",
    "Matern32",
    "Matern52",
    "Mean",
    "Model",
    "NoNoise",
    "Normal",
    "Optimum",
    "Parameter",
    "Polynomial",
    "Posterior",
    "Prior",
    "Radial",
    "Subset",
    "Warped",
    "check_gradient",
    "check_kernel",
    "maximize",
]
