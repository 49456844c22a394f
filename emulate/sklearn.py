"""The emulator as a scikit-learn estimator. It needs the extra: pip install "emulate[sklearn]"."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import emulate
from emulate.gp.arrays import Array

_LEAST_RUNS = 4


class EmulatorRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """`emulate.fit` as a scikit-learn regressor, for pipelines and searches. It takes numeric inputs.

    Args:
        kernel: As in `emulate.fit`.
        trend: As in `emulate.fit`.
        output_transform: The `transform` of `emulate.fit`. It is renamed because scikit-learn takes anything that has a
            `transform` for a transformer.
        noise: As in `emulate.fit`. With "auto" the emulator passes through the runs, unless equal inputs have different
            targets, and then it estimates the noise. For measured data, say "estimate".
        prior: As in `emulate.fit`.
        bounds: As in `emulate.fit`.
        inference: As in `emulate.fit`.
        layout: As in `emulate.fit`.
        seed: As in `emulate.fit`.

    Attributes:
        emulator_: The fitted `Emulator`.

    Examples:
        >>> import numpy as np
        >>> from emulate.sklearn import EmulatorRegressor
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> EmulatorRegressor(kernel="matern52").fit(x, np.sin(6 * x[:, 0])).predict([[0.25]]).round(1)
        array([1.])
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
        """Fit the emulator.

        Args:
            X: The inputs of at least four runs, with a row each.
            y: Their outputs: a vector, or a column per output.

        Returns:
            This regressor.
        """
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, multi_output=True, ensure_min_samples=_LEAST_RUNS)
        options = self.get_params(deep=False)
        if isinstance(self.noise, str) and self.noise == "auto":
            is_noisy = len(np.unique(X, axis=0)) < len(np.unique(np.column_stack([X, y]), axis=0))
            options["noise"] = "estimate" if is_noisy else None
        options["transform"] = options.pop("output_transform")
        self.emulator_ = emulate.fit(X, y, **options)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict at new points.

        Args:
            X: The points, with a row each.
            return_std: Whether to give the standard deviation of a new run too.

        Returns:
            The mean, or the mean and the standard deviation.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        if not return_std:
            return self.emulator_.mean(X)
        prediction = self.emulator_.predict(X)
        return prediction.mean, prediction.sd
