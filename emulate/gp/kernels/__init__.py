"""Covariance functions."""

from emulate.gp.kernels.anova import Anova
from emulate.gp.kernels.base import Constant, Gradient, Kernel, Product, Pullback, Scaled, Sum
from emulate.gp.kernels.formula import Formula
from emulate.gp.kernels.gibbs import Gibbs
from emulate.gp.kernels.levels import Levels
from emulate.gp.kernels.linear import Linear, Terms
from emulate.gp.kernels.mapped import Projected, Subset
from emulate.gp.kernels.network import NeuralNetwork
from emulate.gp.kernels.periodic import Periodic
from emulate.gp.kernels.radial import Gaussian, Matern12, Matern32, Matern52, Radial, RationalQuadratic
from emulate.gp.kernels.surface import Surface
from emulate.gp.kernels.warped import Warped

__all__ = [
    "Anova",
    "Constant",
    "Formula",
    "Gaussian",
    "Gibbs",
    "Gradient",
    "Kernel",
    "Levels",
    "Linear",
    "Matern12",
    "Matern32",
    "Matern52",
    "NeuralNetwork",
    "Periodic",
    "Product",
    "Projected",
    "Pullback",
    "Radial",
    "RationalQuadratic",
    "Scaled",
    "Subset",
    "Sum",
    "Surface",
    "Terms",
    "Warped",
]
