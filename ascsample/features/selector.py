"""The scikit-learn feature selector."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core import checks
from .._core.notices import progress_bar
from .._core.stored import stored
from .._core.threads import thread_count
from .._core.types import Bools, Floats
from ..tables.columns import as_frame, plain_array
from ..tables.copies import copies_in_words
from ..tables.estimators import key_of
from ..tables.names import in_order_of
from ..tables.prepared import prepared
from .effects import effects_of
from .marginal import DEFAULT_SCORE
from .procedure import LEVEL, RULES, choose_features
from .scoring import Scoring, make_score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@stored
class CapacitySelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Choose how many features to keep, and which, by generalization capacity.

    Columns are scored on random halves of the rows, and k is where the halves' rankings share the
    most information, between two bounds from shuffled targets. Nothing is selected unless a column
    passes Westfall and Young's max-T test, which pure noise does in about 5% of tables. X may be a
    sparse matrix or a frame of pandas, polars or Arrow, and may hold NaN.

    Text with few levels, and a column of the dtype "category", is one feature whatever its number of levels.
    Names, dates and other text are skipped with a warning.

    Parameters
    ----------
    score_func : "moderated", "rank", "f", "lasso", "forest", callable or estimator
        "moderated" is a t or F test that withstands outliers and unequal spreads, and with few rows borrows
        strength across the columns. "rank" correlates normal scores, and "f" the values as they are.
        A callable maps (X, y) to one score a column, or to (scores, p-values); higher is better.
        An estimator, or a Pipeline's last step, must have `coef_` or `feature_importances_`. Each of
        its coefficients must stem from one column. Both get a category as one column of numbers, unless the
        estimator holds an encoder or a ColumnTransformer; that gets X as you gave it.
    task : "auto", "classification", "regression", "survival" or "mean"
        "mean" needs no target: it looks for columns whose centre is not 0. A structured array of the event
        and the time, as in scikit-survival, is a survival target.
    rule : "capacity", "significant" or "joint"
        "capacity" keeps every column that bears on the target, redundant or not. "significant" keeps
        those whose `pvalues_` are at most 0.05. "joint" keeps the few that matter together: the short list
        of a `SparseRegressor` or `SparseClassifier`. It uses no `score_func`, splits or shuffles.
    counts : "auto", True or False
        Counts are scored as logs, with each row's depth taken out and without the columns that have almost
        none. "auto" does that to a wide table of counts whose rows differ by a common factor, and warns.
    min_features, max_features : int
        Limits on k, which override the bounds. Tied columns are kept or dropped together.
    splits, permutations : int
        How many half splits and shuffled targets to use.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads; None is 1, −1 all cores and −2 all but one. The result does not depend on it.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    k_ : int
        The number of columns kept.
    reason_ : str
        Why that number.
    scores_, pvalues_, inclusion_probabilities_ : ndarray, one value a column
        The p-values are those of Westfall and Young's max-T test, and so are adjusted for the number of
        columns. Inclusion probabilities are those of the Gibbs distribution, and are not posteriors.
        Constant and skipped columns get 0, 1 and 0.
    qvalues_ : ndarray
        The least false discovery rate at which Benjamini and Hochberg's rule keeps the column.
    effects_ : ndarray
        By least squares, given the covariates: the mean of the second class in sorted order less that of the
        first, or of the class that differs most less the others; the slope on a numeric target; the log
        hazard ratio for one unit of the column; or its mean. NaN for a category of more than two levels.
    stability_ : ndarray
        The share of half samples that have the column among their `k_` best.
    copied_rows_ : ndarray
        The rows that were left out as copies of earlier ones.
    capacity_curve_, capacity_curve_stderr_ : ndarray
        Capacity in nats at k = 0, 1, …, and its standard error over the splits.
    capacity_, capacity_stderr_, beta_ : float
        Their values at `k_`, and the best β there.
    k_bounds_, k_range_ : (int, int)
        The lower and the upper bound; the 10% and 90% points of k when the splits are resampled.
    task_ : str
    model_, sets_ : estimator, list of ndarray
        Under the rule "joint", the fitted model and its credible sets. `scores_` and
        `inclusion_probabilities_` are then both its posterior probabilities, and there are no p-values,
        q-values, effects, capacities or bounds.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> noise = np.random.default_rng(0).normal(size=(len(X), 500))
    >>> CapacitySelector(random_state=0).fit(np.hstack([X, noise]), y).k_
    13
    """

    def __init__(
        self,
        score_func: Any = DEFAULT_SCORE,
        *,
        task: str = "auto",
        rule: str = "capacity",
        counts: bool | str = "auto",
        min_features: int = 0,
        max_features: int | None = None,
        splits: int = 20,
        permutations: int = 199,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.score_func = score_func
        self.task = task
        self.rule = rule
        self.counts = counts
        self.min_features = min_features
        self.max_features = max_features
        self.splits = splits
        self.permutations = permutations
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None, covariates: Any = None) -> CapacitySelector:
        """Select columns of X. Rows with the same `groups` value are split and shuffled together.

        `covariates`, a column or a table of them, are taken out of the columns and the target. Text is taken
        as categories, and the fit of a number may bend.
        """
        least = checks.integer("min_features", self.min_features, 0, 10**9)
        most = 10**9 if self.max_features is None else self.max_features
        most = checks.integer("max_features", most, max(least, 1), 10**9)
        rule = checks.choice("rule", self.rule, RULES)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # another rule may have left it
        fit = self._fit_jointly if rule == "joint" else self._fit_by_scores
        fit(X, y, groups, covariates, least, most)
        return self

    def _fit_jointly(self, X: Any, y: Any, groups: Any, covariates: Any, least: int, most: int) -> None:
        from .joint import joint_model, keep_short_list  # the other rules need not load the sparse models

        if not (isinstance(self.score_func, str) and self.score_func == DEFAULT_SCORE):
            raise ValueError(f'rule="joint" fits its own model and takes no score, got {self.score_func!r}')
        y = in_order_of(X, "y", y)
        task, model, target = joint_model(
            y, self.task, random_state=self.random_state, n_jobs=self.n_jobs, verbose=self.verbose
        )
        self.model_ = model.set_params(counts=self.counts).fit(X, target, groups, covariates)
        validate_data(self, X, skip_check_array=True)
        kept, reason = keep_short_list(model, least, most)
        self.copied_rows_ = model.copied_rows_
        self.reason_ = reason + copies_in_words(model.copied_rows_)
        self._support = np.isin(np.arange(model.n_features_in_), kept)
        self.task_ = task
        self.k_ = kept.size
        self.sets_ = model.sets_
        self.scores_ = self.inclusion_probabilities_ = model.inclusion_probabilities_

    def _fit_by_scores(self, X: Any, y: Any, groups: Any, covariates: Any, least: int, most: int) -> None:
        splits = checks.integer("splits", self.splits, 2, 1000)
        permutations = checks.integer("permutations", self.permutations, round(1 / LEVEL) - 1, 10**5)
        threads = thread_count(1 if self.n_jobs is None else self.n_jobs, "n_jobs")
        key = key_of(self.random_state)
        target = None if self.task == "mean" else y
        table = prepared(X, target, groups, covariates, self.counts, partial(validate_data, self))
        features = table.features
        design = table.design(self.task)
        varying = features.varying
        if not varying.any():
            raise ValueError(f"all {varying.size} columns are constant, so there is nothing to select")
        score = make_score(self.score_func, features, design, key)
        with progress_bar(bool(self.verbose), splits + permutations, "resample") as advance:
            scoring = Scoring(score, design, key, threads, advance)
            choice = choose_features(scoring, splits, permutations, least=least, most=most, rule=self.rule)

        def for_all_columns(values: Any, constant: float) -> Floats:
            spread = np.full(varying.size, constant)
            spread[varying] = values
            return spread

        self._support = for_all_columns(choice.support, 0.0).astype(bool)
        self._envelope = choice.envelope
        self.task_ = design.task
        self.reason_ = choice.reason + copies_in_words(table.copies)
        self.copied_rows_ = table.copies
        self.beta_ = choice.beta
        self.k_ = int(self._support.sum())
        self.k_bounds_ = choice.bounds
        self.k_range_ = choice.k_range
        self.scores_ = for_all_columns(choice.scores, min(0.0, choice.scores.min()))
        self.pvalues_ = for_all_columns(choice.pvalues, 1.0)
        self.qvalues_ = for_all_columns(choice.qvalues, 1.0)
        self.effects_, self._effect_classes = effects_of(features, design)
        self.stability_ = for_all_columns(choice.stability, 0.0)
        self.inclusion_probabilities_ = for_all_columns(choice.inclusion, 0.0)
        self.capacity_curve_, self.capacity_curve_stderr_ = choice.curve, choice.curve_stderr
        at = min(self.k_, choice.curve.size - 1)
        self.capacity_, self.capacity_stderr_ = float(choice.curve[at]), float(choice.curve_stderr[at])

    def transform(self, X: Any) -> Any:
        """Return the kept columns of X, with their values as they came."""
        frame = None if isinstance(X, np.ndarray) else as_frame(X)
        if frame is None or all(dtype.kind in "biufc" for dtype in frame.dtypes):
            return super().transform(X)
        # scikit-learn would first convert every column to one type, and fail on some mixtures.
        validate_data(self, frame, skip_check_array=True, reset=False)
        kept = frame.iloc[:, self.get_support()]
        return kept if kept.shape[1] and self._gives_frames() else plain_array(kept)

    def _gives_frames(self) -> bool:
        """scikit-learn has no public way to read what `set_output` chose, so one row of zeros tries it."""
        names = getattr(self, "feature_names_in_", None)
        row = pd.DataFrame(np.zeros((1, self.n_features_in_)), columns=names)
        return not isinstance(super().transform(row), np.ndarray)

    def plot(self, **style: Any) -> Figure:
        """Draw capacity against k in a line `style`, the shuffled scores, and the columns' stability.

        Under the rule "joint", draw the model's inclusion probabilities, coloured by set.
        """
        import matplotlib.pyplot as plt

        from .._core.plotting import own_style
        from ..regression.plots import INCLUSION_SIZE
        from .plots import SELECTOR_SIZE, draw_selector

        check_is_fitted(self)
        with own_style():
            if hasattr(self, "model_"):
                figure = plt.figure(figsize=INCLUSION_SIZE, layout="constrained")
                self.model_.plot(figure.subplots(), **style)
                return figure
            return draw_selector(self, plt.figure(figsize=SELECTOR_SIZE, layout="constrained"), **style)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self._support

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "k_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = self.task not in ("auto", "mean") or self.rule == "joint"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
