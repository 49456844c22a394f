"""The emulator as a scikit-learn estimator. It needs the extra: pip install "emulate[sklearn]"."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import emulate
from emulate.gp.arrays import Array

_LEAST_RUNS = 4


class EmulatorRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`emulate.fit` for pipelines and searches, on numeric inputs. The fitted `Emulator` is `emulator_`.

    The parameters are those of `emulate.fit`. Its `transform` is `output_transform` here, as scikit-learn takes
    anything with a `transform` for a transformer. `noise="auto"` passes through the runs, unless equal inputs have
    different targets, and then estimates the noise. For measured data, say `noise="estimate"`.
    """

    def __init__(
        self,
        *,
        kernel: Any = "auto",
        trend: Any = "auto",
        output_transform: str | None = "auto",
        noise: Any = "auto",
        prior: Any = "robust",
        bounds: Any = None,
        inference: str = "auto",
        layout: str = "auto",
        seed: int = 0,
    ) -> None:
        self.kernel, self.trend, self.output_transform, self.noise = kernel, trend, output_transform, noise
        self.prior, self.bounds, self.inference, self.layout, self.seed = prior, bounds, inference, layout, seed

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to at least four runs. `y` has one column or many."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, multi_output=True, ensure_min_samples=_LEAST_RUNS)
        options = self.get_params(deep=False)
        if isinstance(self.noise, str) and self.noise == "auto":
            is_noisy = len(np.unique(X, axis=0)) < len(np.unique(np.column_stack([X, y]), axis=0))
            options["noise"] = "estimate" if is_noisy else None
        options["transform"] = options.pop("output_transform")
        self.emulator_ = emulate.fit(X, y, **options)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean, and with `return_std` the standard deviation of a new run."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        if not return_std:
            return self.emulator_.mean(X)
        prediction = self.emulator_.predict(X)
        return prediction.mean, prediction.sd
