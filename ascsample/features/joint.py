"""The selector's rule "joint": the short list of a sparse model, and how well it predicts held-out rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.utils.multiclass import type_of_target

from .._core.random import child_generator
from .._core.results import Table
from .._core.types import Bools, Floats, Ints
from ..regression.estimators import SparseClassifier, SparseRegressor, concordance
from ..tables.columns import checked_features, with_columns
from ..tables.counts import normalised
from ..tables.design import checked_survival, checked_units, checked_vector, is_survival, task_of
from ..tables.estimators import key_of

FOLDS = 4
# Predictions settle long before the inclusion probabilities do.
_FOLD_SETTINGS = {"tol": 0.1, "max_iter": 300, "counts": False, "verbose": False}
_MEASURES = {"classification": "AUC", "regression": "R²", "survival": "concordance"}
_RESAMPLES = 100  # of the rows, which give the error of a score to within 7%


def joint_model(y: Any, task: str, **options: Any) -> tuple[str, Any, Any]:
    """Return the task, an unfitted model for it, and the target as that takes it."""
    if y is None or task == "mean":
        raise ValueError('rule="joint" requires y to be passed, but the target y is None or the task "mean"')
    if is_survival(y):
        return "survival", SparseRegressor(**options), y
    if (task := task_of(y, task)) == "regression":
        return task, SparseRegressor(**options), y
    labels = pd.Series(checked_vector("y", y, len(np.asarray(y)))).infer_objects().to_numpy()
    is_usual = labels.dtype != object and type_of_target(labels) != "continuous"
    return task, SparseClassifier(**options), labels if is_usual else labels.astype(str)


def keep_short_list(model: Any, least: int, most: int) -> tuple[Ints, str]:
    """Return the columns to keep, and why. The limits cut the list, or add the next likeliest columns."""
    short, sets = model.short_list_, len(model.sets_)
    by_inclusion = np.argsort(-model.inclusion_probabilities_, kind="stable")
    kept = pd.unique(np.concatenate([short, by_inclusion]))[: min(max(short.size, least), most)]
    if kept.size > short.size:
        return kept, f"min_features asks for {least}; the short list has {short.size}"
    if kept.size < short.size:
        return kept, f"max_features allows {most}; the short list has {short.size}"
    if not short.size:
        return kept, "a model without any column remains plausible"
    predicting = "to predict about as well as the whole model"
    if not sets:
        return kept, f"no credible set is sure, but it takes so many columns {predicting}"
    leaders = "the best of the one credible set" if sets == 1 else f"the best of each of {sets} credible sets"
    return kept, leaders + f", and {short.size - sets} more {predicting}" * (short.size > sets)


def _assign_folds(y: Any, units: Ints, rng: np.random.Generator) -> Ints:
    """Give each fold one of every few units in the order of their targets, so that the folds are alike."""
    levels = np.unique(y, return_inverse=True)[1]
    strata = np.bincount(units, levels) / np.bincount(units)
    places = np.argsort(np.lexsort((rng.random(strata.size), strata)))
    turns = rng.permuted(np.tile(np.arange(FOLDS), (strata.size // FOLDS + 1, 1)), axis=1)
    return np.asarray(turns.ravel()[places][units])


def _predict(model: Any, X: Any, classes: Any, **covariates: Any) -> Floats:
    """Return a column of numbers, or one of probabilities for each class."""
    if not is_classifier(model):
        return np.asarray(model.predict(X, **covariates)[:, None])
    known = pd.DataFrame(model.predict_proba(X, **covariates), columns=model.classes_)
    return np.asarray(known.reindex(columns=classes, fill_value=0.0))


def _normalised_for_fold(X: Any, y: Any, counts: Any, is_held: Bools) -> Any:
    """Normalise counts by what the other rows teach. Thinning looks at the target, so held rows get none."""
    features = checked_features(X, has_target=True)
    known = replace(features, values=features.values[~is_held], given=None)
    known, normaliser, _ = normalised(known, counts, y[~is_held])
    if normaliser is None:
        return X
    values = normaliser(features.values)
    values[~is_held] = known.values
    return with_columns(X, ~features.is_encoded, values[:, ~features.is_encoded])


def _predict_fold(
    selector: Any, X: Any, y: Any, units: Ints, covariates: Any, is_held: Any
) -> dict[str, Floats]:
    """Select and fit anew without the held rows, and predict those."""
    model = clone(selector.model_).set_params(**_FOLD_SETTINGS)
    classes = getattr(selector.model_, "classes_", None)

    def predict(table: Any, adjusted: Any) -> Floats:
        known, unknown = (None, None) if adjusted is None else (adjusted[~is_held], adjusted[is_held])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(table[~is_held], y[~is_held], units[~is_held], known)
        return _predict(model, table[is_held], classes, covariates=unknown)

    predictions = {"whole model": predict(X, covariates)}
    kept = keep_short_list(model, selector.min_features, selector.max_features or X.shape[1])[0]
    if covariates is None:
        average = DummyRegressor() if classes is None else DummyClassifier()
        known = np.zeros(len(X)) if is_survival(y) else y  # any constant ties all pairs
        baseline = _predict(average.fit(X[~is_held], known[~is_held]), X[is_held], classes)
    else:
        words = dict.fromkeys(covariates.select_dtypes(exclude="number"), "category")
        baseline = predictions["covariates alone"] = predict(covariates.astype(words), None)
    return {"selected columns": predict(X.iloc[:, kept], covariates) if kept.size else baseline} | predictions


def _score(truth: Floats, predicted: Floats, weights: Floats) -> float:
    """Return R², or for several columns the mean AUC of the classes that have one."""
    if truth.shape[1] == 1:
        return float(r2_score(truth, predicted, sample_weight=weights))
    is_mixed = np.ptp(truth[weights > 0], axis=0) > 0
    if not is_mixed.any():
        return np.nan
    return float(roc_auc_score(truth[:, is_mixed], predicted[:, is_mixed], sample_weight=weights))


def _concordance(y: Any, folds: Ints, predicted: Floats, weights: Floats) -> float:
    """Return the mean over the folds, since each fit puts its times on a scale of its own."""
    seen, times = checked_survival(y, folds.size)
    drawn = np.repeat(np.arange(folds.size), weights.astype(int))
    parts = (drawn[folds[drawn] == fold] for fold in range(FOLDS))
    shares = np.array([concordance(seen[rows], times[rows], predicted[rows, 0]) for rows in parts])
    return float(np.nanmean(shares)) if np.isfinite(shares).any() else np.nan


def _scorer(selector: Any, y: Any, folds: Ints) -> Callable[[Floats, Floats], float]:
    """Return a function of the predictions and the rows' weights."""
    if selector.task_ == "survival":
        return partial(_concordance, y, folds)
    is_class = selector.task_ == "classification"
    return partial(
        _score, np.asarray(y[:, None] == selector.model_.classes_ if is_class else y[:, None], float)
    )


def held_out_scores(selector: Any, X: Any, y: Any, groups: Any, covariates: Any, counts: Any) -> Table:
    """Cross-validate a fitted selector on DataFrames. The errors come from a bootstrap of rows, or groups."""
    distinct = np.delete(np.arange(len(X)), selector.copied_rows_)  # a copy would give its original away
    y = np.asarray(joint_model(y, selector.task_)[2])[distinct]
    X = X.iloc[distinct]
    covariates = None if covariates is None else covariates.iloc[distinct]
    units = checked_units(None if groups is None else np.asarray(groups)[distinct], len(X))
    rng = child_generator(key_of(selector.random_state), "folds")
    folds = _assign_folds(y, units, rng)
    by_fold = [
        _predict_fold(selector, _normalised_for_fold(X, y, counts, is_held), y, units, covariates, is_held)
        for is_held in folds == np.arange(FOLDS)[:, None]
    ]
    order = np.argsort(folds, kind="stable")
    score = _scorer(selector, y[order], folds[order])
    count = units.max() + 1
    resamples = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)[:, units[order]]
    rows = []
    for name in by_fold[0]:
        predicted = np.vstack([predictions[name] for predictions in by_fold])
        stderr = np.nanstd([score(predicted, weights) for weights in resamples], ddof=1)
        rows.append((name, _MEASURES[selector.task_], score(predicted, np.ones(len(X))), float(stderr)))
    return Table(("predictor", "measure", "score", "stderr"), tuple(rows))
