"""Gaussian processes on plain arrays: the mathematics under the emulator."""

from emulate.gp.contract import check_gradient, check_kernel
from emulate.gp.fitting import Fit, fit, inference_for, log_evidence
from emulate.gp.heteroscedastic import fit_varying_noise
from emulate.gp.hyperparameters.optimizer import Curvature, Optimum, maximize
from emulate.gp.hyperparameters.parameters import Parameter, Prior
from emulate.gp.hyperparameters.priors import Gamma, InverseGamma, LogNormal, Normal
from emulate.gp.hyperparameters.tables import parameter_table
from emulate.gp.inference.exact import Exact, ExactPosterior
from emulate.gp.inference.gradient_enhanced import GradientEnhanced, GradientPosterior
from emulate.gp.inference.iterative import ConjugateGradients
from emulate.gp.inference.latent.approximation import LatentPosterior
from emulate.gp.inference.latent.ep import EP
from emulate.gp.inference.latent.laplace import Laplace
from emulate.gp.inference.latent.one_against_rest import OneAgainstRest
from emulate.gp.inference.latent.softmax import SoftmaxPosterior
from emulate.gp.inference.neighbours.local_variance import LocalVariance
from emulate.gp.inference.neighbours.vecchia import Vecchia
from emulate.gp.inference.replicated import Replicated
from emulate.gp.kernels.anova import Anova
from emulate.gp.kernels.base import Constant, Kernel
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
from emulate.gp.likelihoods.gaussian import ConstantNoise, KnownNoise, Likelihood, Noise, NoNoise, VaryingNoise
from emulate.gp.likelihoods.gradient_error import GradientError
from emulate.gp.likelihoods.links import Exponential, Link, Logit, Poisson, Probit
from emulate.gp.likelihoods.multiclass import RobustMax, Softmax
from emulate.gp.mcmc.chains import Chains
from emulate.gp.mcmc.sampler import run_chains
from emulate.gp.mcmc.sampling import Sampled, sample
from emulate.gp.means import Mean, Polynomial
from emulate.gp.model import Evidence, Inference, Model, Posterior
from emulate.gp.results import draw_prior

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
    "GradientEnhanced",
    "GradientError",
    "GradientPosterior",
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
    "LocalVariance",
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
