"""A sondage model as a scikit-learn regressor. It needs the extra `sklearn`."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sondage.arrays import Array
from sondage.gp.spec import GP
from sondage.surrogate.fitting import fit
from sondage.surrogate.recipe import Weights


class SurrogateRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`sd.fit` behind `fit` and `predict`, with the same keywords; `random_state` is its seed.

    A data frame's columns of text are categories. After fitting, `model_` is the sondage model.
    """

    def __init__(
        self,
        pool: GP | Sequence[GP] | None = None,
        *,
        weights: Weights = "auto",
        noise: float | None = None,
        hyperparameters: str = "optimize",
        inputs: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.pool = pool
        self.weights = weights
        self.noise = noise
        self.hyperparameters = hyperparameters
        self.inputs = inputs
        self.random_state = random_state

    def _points(self, X: Any, reset: bool = False) -> Any:
        """Frames go through whole, for their names and labels. Anything else is checked as scikit-learn does."""
        if hasattr(X, "columns") and hasattr(X, "iloc") and all(isinstance(name, str) for name in X.columns):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=np.float64)

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise ValueError("SurrogateRegressor requires y to be passed, but the target y is None.")
        X, results = self._points(X, reset=True), check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        check_consistent_length(X, results)
        state = self.random_state
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
        options = {name: getattr(self, name) for name in ("pool", "weights", "noise", "hyperparameters", "inputs")}
        self.model_, self._shape = fit(X, results, seed=seed, **options), results.shape[1:]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean of the noise-free response, and if asked its standard deviation."""
        check_is_fitted(self, "model_")
        law = self.model_.predict(self._points(X))
        mean = np.asarray(law.mean).reshape(-1, *self._shape)
        return (mean, law.std.reshape(mean.shape)) if return_std else mean

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Joint draws along the last axis, as `GaussianProcessRegressor` gives them."""
        check_is_fitted(self, "model_")
        draws = self.model_.sample(self._points(X), n_samples, check_random_state(random_state).randint(2**31))
        return np.moveaxis(draws, 0, -1)
