"""Scores from a user's function or a scikit-learn estimator, and the two built-in estimators."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

from ..._types import Bools, Floats
from .design import Design


class RelativeLasso(BaseEstimator):  # type: ignore[misc]
    """The Lasso on standardised columns, with a tenth of the least penalty that would select nothing."""

    def __init__(self, one_hot: bool = False) -> None:
        self.one_hot = one_hot

    def fit(self, X: Any, y: Any) -> "RelativeLasso":
        with np.errstate(invalid="ignore", divide="ignore"):  # a column may be all NaN in one half
            X = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X)
        np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False)
        classes = np.unique(y)
        y = (y[:, None] == classes[int(classes.size == 2) :]).astype(float) if self.one_hot else y[:, None]
        penalty = 0.1 * np.abs(X.T @ (y - y.mean(axis=0))).max() / len(y)
        self.coef_ = (
            Lasso(penalty, tol=1e-3, max_iter=5000).fit(X, y).coef_ if penalty else np.zeros(X.shape[1])
        )
        return self


def built_in_estimator(name: str, task: str) -> Any:
    if name == "lasso":
        return RelativeLasso(one_hot=task == "classification")
    return (ExtraTreesClassifier if task == "classification" else ExtraTreesRegressor)(
        50, max_features="sqrt"
    )


def _importances(fitted: Any) -> Floats:
    final = fitted[-1] if hasattr(fitted, "steps") else fitted
    if hasattr(final, "coef_"):
        coefficients = final.coef_.toarray() if sparse.issparse(final.coef_) else final.coef_
        return np.asarray(np.linalg.norm(np.atleast_2d(coefficients), axis=0))
    if hasattr(final, "feature_importances_"):
        return np.asarray(final.feature_importances_)
    raise ValueError(f"{type(final).__name__} has neither coef_ nor feature_importances_, so it cannot score")


def _fingerprint(X: Any, column: int) -> bytes:
    if not sparse.issparse(X):
        return hashlib.sha256(X[:, column].tobytes()).digest()
    stored = slice(X.indptr[column], X.indptr[column + 1])
    return hashlib.sha256(X.data[stored].tobytes() + X.indices[stored].tobytes()).digest()


class FunctionScore:
    """Calls `function(X, y)` on all columns as the user has them, and keeps the `varying` ones."""

    is_standardised = False
    is_joint = False
    batch = 1

    def __init__(self, function: Any, X: Any, design: Design, varying: Bools) -> None:
        self._function, self._design, self._varying = function, design, varying
        self._X = X.tocsr() if sparse.issparse(X) else X

    def _one(self, target: Floats, rows: Bools) -> Floats:
        X, target, design = self._X[rows], target[rows], self._design
        if design.task == "mean":
            result = self._function(sparse.diags_array(target) @ X, None)
        else:
            result = self._function(
                X, target if design.classes is None else design.classes[target.astype(int)]
            )
        scores = np.asarray(result[0] if isinstance(result, tuple) else result, dtype=float)
        if scores.shape != self._varying.shape:
            raise ValueError(
                f"the score must give {self._varying.size} values, one a column, got shape {scores.shape}"
            )
        scores = scores[self._varying]
        finite = scores[np.isfinite(scores)]
        if not finite.size and not np.isinf(scores).any():
            raise ValueError("the score gave NaN for every column")
        # NaN, as from a column that is constant in one half, ranks last; infinity ranks first.
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        return np.asarray(np.nan_to_num(scores, nan=low, neginf=low, posinf=max(1e12, 2 * high)))

    def __call__(self, targets: Floats, rows: Bools | None) -> Floats:
        rows = np.ones(targets.shape, bool) if rows is None else rows
        return np.array([self._one(target, used) for target, used in zip(targets, rows, strict=True)])


class EstimatorScore(FunctionScore):
    """Fits clones on columns sorted by content, because many solvers depend on column order."""

    is_joint = True

    def __init__(self, estimator: Any, X: Any, design: Design, seed: int) -> None:
        if design.task == "mean":
            raise ValueError(
                "an estimator needs a target; without one, use the score 'rank', 'f' or a function"
            )
        self._estimator = clone(estimator)
        unseeded = (
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        )
        self._estimator.set_params(**dict.fromkeys(unseeded, seed))
        fingerprints = np.array([_fingerprint(X, column) for column in range(X.shape[1])], "V32")
        # Equal columns are fitted once and share their score.
        _, distinct, self._place = np.unique(fingerprints, return_index=True, return_inverse=True)
        super().__init__(self._fit, X[:, distinct], design, np.ones(distinct.size, bool))

    def _fit(self, X: Any, y: Any) -> Floats:
        return _importances(clone(self._estimator).fit(X, y))

    def __call__(self, targets: Floats, rows: Bools | None) -> Floats:
        return super().__call__(targets, rows)[:, self._place]
