"""Covariance functions."""

from emulate.gp.kernels.anova import Anova
from emulate.gp.kernels.base import Gradient, Kernel, Product, Pullback, Scaled, Sum
from emulate.gp.kernels.levels import Levels
from emulate.gp.kernels.linear import Linear
from emulate.gp.kernels.mapped import Subset, Warped
from emulate.gp.kernels.radial import Gaussian, Matern12, Matern32, Matern52, Radial

__all__ = [
    "Anova",
    "Gaussian",
    "Gradient",
    "Kernel",
    "Levels",
    "Linear",
    "Matern12",
    "Matern32",
    "Matern52",
    "Product",
    "Pullback",
    "Radial",
    "Scaled",
    "Subset",
    "Sum",
    "Warped",
]
