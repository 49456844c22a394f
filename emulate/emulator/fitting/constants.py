"""Every constant of the default fit, with its reason.

Inputs span 0 to 1 here and outputs -1 to 1. `python -m benchmarks.accuracy.fit_constants` fits those
marked "fitted" again.
"""

from typing import NamedTuple

from emulate import gp


class Hyperparameter(NamedTuple):
    """Where a kind of hyperparameter starts, its bounds, and its prior."""

    start: float
    low: float
    high: float
    prior: gp.Prior | None = None


# The family of models

TYPICAL_LENGTH = 0.7
"""Times the root of the number of inputs, as distances grow like that: the median of the lengths' prior."""
LENGTHS_LOG_SD, SHRUNK_LOG_SD, ROUGH_LOG_SD = 2.0, 0.7, 1.5
"""That prior's width. It is wide by default, so that an input can be idle, and narrow for the shrunk members."""
ROUGH_LENGTH = 3.0
"""How much longer a Matern 1/2 length is than a smooth kernel's, for the same correlation between nearby runs."""
STARTING_LENGTHS = 2.5, 0.3
"""The marginal likelihood often has one optimum with long lengths and another with short ones."""
LENGTHS = Hyperparameter(1.0, 1e-2, 1e3)
"""Below the lower bound no two runs are correlated, and above the upper one an input is idle."""
NUGGET = Hyperparameter(1e-4, 1e-11, 10.0)
"""It starts large enough to smooth solver noise, and may fall below the jitter."""
RESTARTED_NUGGET = 1e-7
"""A smaller nugget has no gradient, so a changed model could not take more if it needed it."""
WARP_SDS = 1.5, 0.7, 0.4
"""Of the priors on a warp's three rates: a plain tilt is likelier than a wiggle."""
WARP_LIMIT = 10.0
"""A tilt of this rate makes one end of an input 20,000 times as steep as the other."""
RUNS_PER_FULL_WARP = 7
"""Three rates and a length for each input need about twice as many runs."""
ANOVA_LENGTHS = Hyperparameter(0.5, 2e-2, 1e2, gp.LogNormal(1.0, 1.2))
"""In the additive kernel a weight says whether an input matters, so its length need only describe its shape."""
ANOVA_WEIGHTS = Hyperparameter(0.2, 1e-7, 1.0, gp.LogNormal(0.05, 3.0))
"""Small weights make effects add up, and the wide prior lets any input interact or be idle."""
ANOVA_STARTS = 1e-3, 0.5
"""Weights start within these, where their gradients are clear."""
TREND = Hyperparameter(0.05, 1e-8, 1e4)
"""The variance of each linear coefficient. It starts small, so that adding a trend changes little at first."""
DETAIL, DETAIL_SHORTENING, DETAIL_LENGTHS = Hyperparameter(1e-3, 1e-10, 10.0), 3.0, (0.1, 10.0)
"""A second kernel starts faint, with lengths a third of the first's and within these limits."""
DIRECTION_SPREAD, DIRECTION_LENGTHENING = 0.3, 1.5
"""A new direction starts with the spread of one input, and takes over some of the inputs' own variation."""

# The search

SEARCH_RUNS = 300
"""With more runs, recipes are compared on a sample of this size, and only the chosen ones see every run."""
REFIT_BUDGET, REFIT_EVALUATIONS = 15_000, (10, 30)
"""Evaluations times runs for that last fit, and the limits of the evaluations: more runs move the optimum less."""
FINE_STARTS, FINE_NUGGET = ((gp.Matern52, 0.3), (gp.Gaussian, 0.12)), 0.1
"""Where that fit leaves the error as it was, a second kernel starts from each of these forms and lengths, beside
this share of the nugget."""
FINE_EVALUATIONS, FINE_GAIN = 60, 0.8
"""It gets a full search, and is kept if it cuts the error to this share, which chance does not with so many runs."""
EVALUATIONS, GLANCE = 40, 12
"""Of the marginal likelihood: for one step of the search, and for a look at a start or a small change."""
TOLERANCE, CAREFUL_RUNS, MOST_CARE = 0.15, 60, 2.5
"""In nats, a gain too small to matter. Below this many runs steps are cheap, so there are up to this factor more."""
PARAMETER_CHARGE, UNPRICED_CHARGE = 0.3, 1.2
"""In nats, for each hyperparameter and for each one without a prior, in place of integrating them out."""
SHARP_CURVATURE, SHARPNESS_CHARGE = 1e4, 0.25
"""An optimum that pins a hyperparameter to within 0.01 is often a coincidence, so it pays part of Laplace's term."""
WARP_HARM = 1.2
"""Warps often pay only once other parts are in place, so they stay unless they raise the error by this factor."""
CONTENDING = 0.4, 5.0
"""A path goes on if its score is within this many nats per run, and this many more, of the best."""

# Gradients

SEARCH_DERIVATIVES, SEARCH_RUNS_WITH_GRADIENTS = 300, 100
"""The sample on which recipes are compared. It costs about as much as one of values alone."""
COMPARED_DERIVATIVES = 700
"""The search's held-out errors come from gradients that are projected onto this many derivatives in all."""
FITTED_DERIVATIVES = 900
"""The chosen models are fitted again to this many. Further ones sharpen predictions, but hardly move the optimum."""
AXIS_POWER = 0.5
"""A direction's length starts as this inverse power of its gradients' size, as it would for a quadratic."""
POWER_LAW_STEADINESS, FEWEST_FOR_A_POWER_LAW = 2.0, 8
"""An input is logarithmic if that makes at least this many derivatives steadier by this factor."""
FEWEST_TO_DOUBT_GRADIENTS = 8
"""With fewer runs, one of the many models of the values alone often predicts them all by coincidence."""
SECANTS_PER_RUN = 3
"""Gradients are checked against the changes to this many nearest runs. Further ones span too much curvature."""
RUNS_PER_CHECKED_LENGTH = 2.5
"""With fewer runs per input, the models that check the gradients have one length for all inputs."""
MOST_FAULTS = 12
"""Of signs, units and exchanges. With more, or a third as many as runs, gradients are only said not to match."""
MOST_EXCHANGED = 20
"""Exchanges are looked for among this many of the largest columns. Smaller ones would do too little harm to show."""
LEAST_FAULTY_FACTOR = 1.5
"""Gradients that are off by less than this factor are inexact, not wrong, and their error is estimated."""
PROPOSAL_LOG_SD = 0.5
"""Least squares finds a faulty factor to within about this, and a model then refines it."""
IDLE_DERIVATIVE = 0.03
"""Derivatives of zero are believed if those that the other data suggest are under this share of the largest."""
UNTRUSTED_ERROR = 0.4
"""Gradients whose error is this share of their size are said not to match the values."""
FAULT_ERROR_RATIO, FAULT_EVIDENCE = 1.5, 6.0
"""Mending a fault must divide the leave-one-out error by this, and with few runs by more, to gain this many nats."""

# Regimes

FEWEST_IN_A_REGIME = 3
"""With fewer runs, a regime cannot be told from outliers."""
EDGES_TRIED = 100
"""Random directions across the inputs along which a step is looked for, beside the inputs themselves."""
STEP_SHARE = 0.5
"""A step is worth fitting if it explains this share of the plain model's misfit."""
EDGE_VARIANCE = Hyperparameter(300.0, 10.0, 1e4, gp.LogNormal(300.0, 1.5))
"""Of the classifier's latent function. It dwarfs the probit's noise of 1, as a simulator's regimes are repeatable."""
EDGE_LENGTH, EDGE_LOG_SD = 1.5, 1.0
"""Times the root of the number of inputs, and its prior's width: an edge is expected to be nearly flat."""
REGIME_LENGTH = Hyperparameter(1.0, 0.1, 1e3, gp.LogNormal(3.0, 2.0))
"""The regimes' shapes may be anything from unrelated to the same."""

# Cross-validation

PROBES = 200
"""New points at which models are compared. More would not change which of them are alike."""
CROWD_RADIUS, MOST_IN_A_CROWD = 0.3, 3
"""Runs within this share of a new point's distance from the runs form a crowd. More than a few add no evidence."""
TWIN_DISTANCE = 1e-4
"""Nearer runs differ by less than the jitter. Their agreement would count as evidence, and bias the lengths."""
FOLDS = 5
"""Each fold's fit has four fifths of the runs. More folds would cost more than they tell."""
LEVEL_FOLDS, HELD_LEVELS, MOST_HELD = 3, 5, 0.6
"""For this many inputs, up to this many levels are held out, if that takes at most this share of the runs."""
SAME_LEVEL = 0.25
"""Values of an input that are closer than this over the number of runs count as one level."""
PATHS_REPEATED, REPEAT_EVALUATIONS = 3, 16
"""The folds repeat the paths to this many of the best recipes, with this many evaluations for each step."""
FEWEST_TO_FOLLOW = 50
"""With fewer runs, a fold of a validation repeats the whole fit. The runs that it holds out would sway the choices."""

# Weights

SCORE_TEMPER = 4.0, 0.2
"""No simulator is drawn from these models, so scores are divided by this plus this much for each run."""
NOISY_TEMPER_RUNS = 40
"""Noise makes the marginal likelihood a fairer judge, so that tempering stops growing here."""
ERROR_POWER = 4.0
"""Fitted: a contender's weight falls as this power of its held-out error."""
STURDY_HANDICAP = 1.2
"""Fitted: in nats. Flexible contenders lose more than sturdy ones from the runs that a fold lacks."""
MOST_MEMBERS, MOST_MEMBERS_OF_MANY_RUNS = 6, 3
"""Every member costs a prediction, and with many runs a fit as well."""
LEAST_WEIGHT, NEGLIGIBLE_MERGE = 0.01, 0.01
"""Members below this weight go, and two merge if that loses under this share of the members' disagreement."""
LEAST_WEIGHT_OF_MANY_RUNS = 0.05
"""Many runs size the error bars well by themselves, so a light member's dissent is not worth a whole prediction."""

# Error bars

MISFIT_PRIOR_RUNS = 10
"""A misfit below 1 is shrunk towards it, as if this many runs had agreed with the error bars."""
FOLDS_SHARE = 0.25
"""The weight of the folds' misfit, beside that of the leave-one-out errors. More would pad very smooth outputs."""
LEAST_MISFIT = 0.01
"""Error bars are narrowed tenfold at most, however well the runs predict each other."""
MARGIN = 0.74, 27.0, 0.16
"""Fitted: a log factor for the variance, its growth for few runs, and the power of the unexplained share in it."""
NOISY_MARGIN = 0.1, 14.0, 0.0
"""The same under noise, where a new run's error is mostly the noise, and that is never inflated."""
LEAST_UNEXPLAINED = 1e-5
"""Of the output's sd. Smaller errors are those of rounding and of the jitter."""
FEW_RUNS_OFFSET = 8
"""Growth for few runs goes as 1 / (runs + this), which keeps it finite."""
MOST_LOAD = 0.25
"""Hyperparameters per run that count in Akaike's correction. Of more than that, most sit idle."""
WIDEST_SD = 0.7
"""An interval with this sd spans all the runs. Inflation takes at most a tenth of the region past it."""
UNTESTED_CURVATURE = 0.25
"""Between two levels, an effect bends by about this share of its size: a square law from zero does just that."""
IDLE_CURVATURE = 0.05
"""Even an input that seems idle at its levels may move the output between them, by this share of its sd."""
UNTESTED_INTERACTION = 2.0
"""An interaction that was never varied is about this times the size of its two main effects, as in a product."""

# Several fidelities

FEWEST_AT_A_LEVEL = 3
"""With fewer runs, the error about an offset and a scale has no finite variance."""
SHARE, SHARE_LOG_SD = Hyperparameter(1.0, 1e-9, 1e9), 3.0
"""The variance of one kind of difference. Its prior is so wide that in most draws one or two kinds dominate."""
GAIN_SHARE, NUGGET_SHARE = 3.0, 0.01
"""The medians of two such shares, the others' being 1: a wrong scale is the commonest error, and scatter is small."""
LINK_LENGTH, DIFFERENCE_LOG_SD = 2.0, 1.0
"""In sds of the cheap output, the length over which a link bends; and the width of the priors on lengths."""
FARTHEST_ZERO = 3.0
"""In the same sds. An error in proportion to an output that is further from zero is much like a constant one."""
DIFFERENCE_DRAWS, DIFFERENCE_EVALUATIONS, MOST_DIFFERENCES = 16, 20, 10
"""Draws of the difference's model, the evaluations for each, and the draws kept. More hardly lowers the error."""
STUCK = 6.0
"""In nats below the best draw. Such a one has missed the link, while weighting the others would only add scatter."""
COUPLED_MARGIN = 0.4, 6.0
"""A log factor for the difference's variance, and its growth for few runs."""
COUPLED_FAVOUR = 0.8
"""A factor on the error that the coupled model expects, beside that of the dear runs alone: cheap runs usually help."""
