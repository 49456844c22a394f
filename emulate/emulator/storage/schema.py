"""What a model file can hold: a tag for each class, and the names under which its fields are stored.

Tags and stored names are the file format, so they stay as they are when the code changes.

- To store a new class, add a row.
- To add a field, add its name to the row. Give it a default in the class, which older files will get.
- If a field is renamed in the code, write "stored_name=new_name" in the row.
- For any other change, add a step to `migrations.py`.

Then add a model that uses the new part to tests/emulator/storage/make_fixtures.py, and run that script.
"""

from emulate import gp
from emulate.emulator.classifier.model import ClassModel
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.fidelity import Fidelity
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.automatic.quick import QuickSettings
from emulate.emulator.fitting.priors import ModerateLengths
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.fitting.trend import UserTerms
from emulate.emulator.model.blind_spots import BlindSpots
from emulate.emulator.model.regimes import Regimes
from emulate.emulator.model.registration.landmarks import Landmarks
from emulate.emulator.model.registration.warp import Warp
from emulate.emulator.model.structure import (
    Alignment,
    Basis,
    Coupling,
    Ensemble,
    GradientFault,
    Links,
    Member,
    Stage,
    Structure,
)
from emulate.emulator.model.transforms import BoxCox, OutputTransform
from emulate.emulator.record import ValidationRecord
from emulate.emulator.storage.probes import Probes
from emulate.gp.kernels.base import Product, Scaled, Sum

_SETTINGS = "space kernel trend transform noise prior lengths bounds inference layout index seed units"

SCHEMA: dict[str, tuple[type, str]] = {
    # The runs, the options, and what fitting found
    "runs": (
        Runs,
        "x y excluded failure_values repeated named_inputs named_outputs flat_output sds order remarks keeps_partial "
        "gradients fidelity axes",
    ),
    "fidelity": (Fidelity, "name position levels of_runs level costs"),
    "settings": (Settings, _SETTINGS),
    "quick_settings": (QuickSettings, f"{_SETTINGS} is_flexible"),
    "encoding": (Encoding, "names by_name levels categorical low span stretch active"),
    "structure": (Structure, "columns transform ensemble inference basis links stages level alignment"),
    "alignment": (Alignment, "warp scaling ensembles remainder"),
    "warp": (Warp, "landmarks places usual knot_offsets knot_weights least_gap targets size"),
    "landmarks": (Landmarks, "feature count are_moments"),
    "stage": (Stage, "columns donors multiples ensemble basis"),
    "links": (Links, "weights offsets ensembles"),
    "basis": (Basis, "components ensembles anchors"),
    "ensemble": (Ensemble, "members variance_inflation blind_spots draws complaints gradient_faults optimism"),
    "gradient_fault": (GradientFault, "columns factor"),
    "member": (Member, "model weight transform regimes coupling steps shared_steps"),
    "coupling": (Coupling, "gain difference error_ratio"),
    "blind_spots": (BlindSpots, "curvatures interactions"),
    "regimes": (Regimes, "points labels length classifier"),
    "output_transform": (OutputTransform, "centre spread box_cox low high"),
    "box_cox": (BoxCox, "origin unit power floor ceiling least_slope"),
    "class_model": (ClassModel, "encoding process space seed repeatable"),
    "validation_record": (ValidationRecord, "decision reason evidence since is_mended"),
    "probes": (Probes, "points answers tolerances"),
    "model": (gp.Model, "kernel mean likelihood nugget=roughness jitter integrate_variance gradient_error"),
    "parameter": (gp.Parameter, "value low high prior fixed positive"),
    # Kernels
    "gaussian": (gp.Gaussian, "lengths"),
    "matern52": (gp.Matern52, "lengths"),
    "matern32": (gp.Matern32, "lengths"),
    "matern12": (gp.Matern12, "lengths"),
    "rational_quadratic": (gp.RationalQuadratic, "lengths power"),
    "periodic": (gp.Periodic, "lengths wavelengths"),
    "neural_network": (gp.NeuralNetwork, "length"),
    "gibbs": (gp.Gibbs, "lengths surface"),
    "surface": (gp.Surface, "kernel centres weights"),
    "linear": (gp.Linear, "variances origin"),
    "constant": (gp.Constant, "variance"),
    "levels": (gp.Levels, "column positions quirks apart"),
    "anova": (gp.Anova, "factor weights"),
    "sum": (Sum, "first second"),
    "product": (Product, "first second"),
    "scaled": (Scaled, "kernel variance"),
    "subset": (gp.Subset, "kernel columns"),
    "projected": (gp.Projected, "kernel directions"),
    "warped": (gp.Warped, "kernel rates"),
    "terms": (gp.Terms, "kernel mean"),
    # Means
    "polynomial": (gp.Polynomial, "terms"),
    "user_terms": (UserTerms, "function encoding names kept centre spread"),
    # Likelihoods
    "no_noise": (gp.NoNoise, ""),
    "constant_noise": (gp.ConstantNoise, "variance"),
    "varying_noise": (gp.VaryingNoise, "variance surface"),
    "known_noise": (gp.KnownNoise, "points variances"),
    "gradient_error": (gp.GradientError, "noise discrepancy factor"),
    "probit": (gp.Probit, ""),
    "logit": (gp.Logit, ""),
    "poisson": (gp.Poisson, ""),
    "exponential": (gp.Exponential, "shape"),
    "softmax": (gp.Softmax, "classes"),
    "robust_max": (gp.RobustMax, "classes error"),
    # Priors
    "normal": (gp.Normal, "mean sd"),
    "log_normal": (gp.LogNormal, "median log_sd"),
    "gamma": (gp.Gamma, "shape scale"),
    "inverse_gamma": (gp.InverseGamma, "shape scale"),
    "moderate_lengths": (ModerateLengths, "usual"),
    # Inference methods
    "exact": (gp.Exact, ""),
    "replicated": (gp.Replicated, ""),
    "local_variance": (gp.LocalVariance, "cell border"),
    "vecchia": (gp.Vecchia, "block neighbours cell border searched"),
}
TAGS = {kind: tag for tag, (kind, _) in SCHEMA.items()}


def attributes(tag: str) -> dict[str, str]:
    """For each stored name of a tag's fields, the attribute that holds it in the code."""
    return {entry.split("=")[0]: entry.split("=")[-1] for entry in SCHEMA[tag][1].split()}
