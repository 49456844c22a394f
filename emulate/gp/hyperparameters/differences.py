"""Derivatives by central differences, for a user's own code that supplies none."""

from collections.abc import Callable

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients, Tree, free_parameters, replaced

STEP = 1e-5


def parameter_gradients(tree: Tree, function: Callable[[Tree], Array], weights: Array) -> ParameterGradients:
    """The derivatives of `weights @ function(tree)` with respect to the free parameters."""
    gradients = {}
    for parameter in free_parameters(tree):
        value = parameter.value
        steps = STEP * np.ravel(value if parameter.positive else np.maximum(np.abs(value), 1.0))
        changes = []
        for shift in np.diag(steps).reshape(value.size, *value.shape):
            above, below = (parameter._copy_with({"value": value + side * shift}) for side in (1, -1))
            change = function(replaced(tree, {parameter: above})) - function(replaced(tree, {parameter: below}))
            changes.append(weights @ change)
        gradients[parameter] = np.reshape(changes / (2 * steps), value.shape)
    return gradients
