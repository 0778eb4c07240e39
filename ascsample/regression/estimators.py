"""Sparse regression and classification as scikit-learn estimators."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._core import checks
from .._core.notices import progress_bar, warn_user
from .._core.stored import stored
from .._core.threads import thread_count
from .._core.types import Floats, Ints
from ..tables.columns import encoded_alike
from ..tables.copies import copies_in_words
from ..tables.covariates import checked_covariates, coded_covariates
from ..tables.design import MIN_ROWS, checked_survival, checked_units, checked_vector, is_survival
from ..tables.estimators import key_of
from ..tables.names import in_order_of
from ..tables.prepared import prepared
from .fit import FitOptions, fit_outcomes
from .posterior import Stop
from .sets import CredibleSet
from .targets import Outcome, class_outcome, numeric_outcome, survival_outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 100  # each is a fit of its own
_MOST_NAMED = 5


def _disjoint(sets: list[CredibleSet]) -> list[CredibleSet]:
    """Of the sets that several classes gave, keep the smallest wherever they overlap."""
    kept: dict[int, CredibleSet] = {}
    taken: set[int] = set()
    for place, each in sorted(enumerate(sets), key=lambda pair: pair[1].features.size):
        if taken.isdisjoint(each.features):
            taken.update(each.features)
            kept[place] = each
    return [kept[place] for place in sorted(kept)]


def concordance(seen: Any, times: Floats, predicted: Floats) -> float:
    """Return Harrell's C: of the pairs in which one row is known to end first, the share predicted so."""
    right = pairs = 0.0
    for row in np.flatnonzero(seen):
        later = predicted[(times > times[row]) | ((times == times[row]) & ~seen)]
        right += np.count_nonzero(later > predicted[row]) + np.count_nonzero(later == predicted[row]) / 2
        pairs += later.size
    return right / pairs if pairs else float("nan")


class _SparseModel(BaseEstimator):  # type: ignore[misc]
    _is_classifier: ClassVar[bool]

    def __init__(
        self,
        coverage: float = 0.95,
        *,
        counts: bool | str = "auto",
        tol: float = 0.03,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.coverage = coverage
        self.counts = counts
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _outcomes(self, y: Any, rows: int) -> tuple[list[Outcome], Floats | None]:
        """Return what is to be fitted, and the numbers that it stands for, if any."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None, covariates: Any = None) -> Any:
        """Fit the model. Rows with the same `groups` value are not taken as independent.

        `covariates`, a column or a table of them, are in every model and are never selected. Text is taken as
        categories, and the fit of a number may bend.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        coverage = checks.real("coverage", self.coverage, 0.5, 0.999)
        tol = checks.positive("tol", self.tol, high=1.0)
        stop = Stop(
            tol, None if self.max_iter is None else checks.integer("max_iter", self.max_iter, 1, 10**9)
        )
        threads = thread_count(1 if self.n_jobs is None else self.n_jobs, "n_jobs")
        key = key_of(self.random_state)
        table = prepared(X, y, groups, covariates, self.counts, partial(validate_data, self))
        rows = table.features.shape[0]
        if rows < MIN_ROWS:
            raise ValueError(
                f"a fit needs at least {MIN_ROWS} rows, got n_samples={rows}{copies_in_words(table.copies)}"
            )
        outcomes, numbers = self._outcomes(table.y, rows)
        units = checked_units(table.groups, rows)
        adjusted = None if covariates is None else checked_covariates(table.covariates, rows)
        with (
            progress_bar(bool(self.verbose), 100 * len(outcomes), "step") as advance,
            # Even one chain at a time runs on a thread: Numba turns Ctrl-C in a kernel into a SystemError.
            ThreadPoolExecutor(threads) as workers,
        ):
            settings = FitOptions(coverage=coverage, stop=stop, workers=workers, key=key, advance=advance)
            self._inputs, self._fits = fit_outcomes(
                table.features, outcomes, units, adjusted, settings, numbers, self._is_classifier
            )
        self._levels = table.features.levels()
        self._normaliser = table.normaliser
        self.copied_rows_ = table.copies
        self._summarise(tol)
        self._set_effects()
        if self.unsettled_.size:
            named = ", ".join(map(repr, self._names()[self.unsettled_[:_MOST_NAMED]].tolist()))
            warn_user(
                ConvergenceWarning(
                    f"at the limit of {self.n_iter_} rounds, the inclusion probabilities of {named}"
                    f"{' and more' * (self.unsettled_.size > _MOST_NAMED)} have standard errors of up to "
                    f"{self.inclusion_stderr_.max():.2g}, and {self.unsettled_.size} are unsettled; "
                    "max_iter sets the limit"
                )
            )
        return self

    def _summarise(self, tol: float) -> None:
        fits = self._fits
        self.inclusion_probabilities_ = np.max([fit.inclusion for fit in fits], axis=0)
        self.inclusion_stderr_ = np.max([fit.stderr for fit in fits], axis=0)
        by_error = np.argsort(-self.inclusion_stderr_, kind="stable")
        self.unsettled_ = by_error[self.inclusion_stderr_[by_error] > tol]
        self.n_iter_ = max(fit.rounds for fit in fits)
        sets = _disjoint([each for fit in fits for each in fit.sets])
        self.sets_ = [each.features for each in sets]
        self.set_probabilities_ = np.array([each.probability for each in sets])
        leaders = np.array([features[0] for features in self.sets_], np.int64)
        self.short_list_ = pd.unique(np.concatenate([leaders, *(fit.short_list for fit in fits)]))

    def _set_effects(self) -> None:
        encoding = self._inputs.encoding
        slopes, intercepts = map(
            np.array, zip(*(fit.effects(self._inputs) for fit in self._fits), strict=True)
        )
        coefficients = np.zeros((len(slopes), self.n_features_in_))
        coefficients[:, encoding.features] = slopes[:, encoding.first[:-1]]
        self.level_effects_ = {}
        for feature, columns in encoding.level_columns.items():
            own = slice(encoding.first[feature], encoding.first[feature + 1])
            shares = encoding.means[own]
            average = slopes[:, own] @ shares
            intercepts += average
            place = int(encoding.features[feature])
            coefficients[:, place] = np.sqrt((slopes[:, own] - average[:, None]) ** 2 @ shares)
            levels = self._levels[place]
            effects = pd.DataFrame(slopes[:, columns[levels.to_numpy(int)]].T - average, levels.index)
            self.level_effects_[place] = (
                effects[0].rename(None) if len(slopes) == 1 else effects.set_axis(self.classes_, axis=1)
            )
        self.coef_ = coefficients if self._is_classifier else coefficients[0]
        self.intercept_ = intercepts if self._is_classifier else float(intercepts[0])

    def _names(self) -> Any:
        unnamed = np.char.add("x", np.arange(self.n_features_in_).astype(str))
        return getattr(self, "feature_names_in_", unnamed)

    def _set_numbers(self) -> Ints:
        """Return the place in `sets_` of each column's set, or −1."""
        numbers = np.full(self.n_features_in_, -1)
        for number, features in enumerate(self.sets_):
            numbers[features] = number
        return numbers

    def _predictions(self, X: Any, covariates: Any) -> Floats:
        """Return a column for each fit."""
        check_is_fitted(self)
        values = encoded_alike(X, self._levels, partial(validate_data, self, reset=False))
        if self._normaliser:
            values = self._normaliser(values)
        covariates = in_order_of(X, "covariates", covariates)
        if covariates is not None:
            if not self._inputs.codings:
                raise ValueError("covariates were given, but the model was fitted without any")
            covariates = coded_covariates(self._inputs.codings, covariates, values.shape[0])
        return np.column_stack([fit.predict(self._inputs, values, covariates) for fit in self._fits])

    def to_pandas(self) -> Any:
        """Return a row for each column of X, the likeliest first. `set` is its set's place in `sets_`."""
        check_is_fitted(self)
        coefficients = np.atleast_2d(self.coef_)
        names = ["coefficient"] if len(coefficients) == 1 else [f"coefficient_{c}" for c in self.classes_]
        numbers = self._set_numbers()
        columns = {
            "inclusion_probability": self.inclusion_probabilities_,
            "stderr": self.inclusion_stderr_,
            **dict(zip(names, coefficients, strict=True)),
            "set": pd.arrays.IntegerArray(numbers, numbers < 0),
            "selected": np.isin(np.arange(numbers.size), self.short_list_),
        }
        frame = pd.DataFrame(columns, pd.Index(self._names(), name="column"))
        return frame.sort_values("inclusion_probability", ascending=False, kind="stable")

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw the inclusion probabilities along the columns, by set; `style` is that of the rest."""
        from .._core.plotting import axes_or_new
        from .plots import draw_inclusion

        check_is_fitted(self)
        return draw_inclusion(self, axes_or_new(ax), **style)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


@stored
class SparseRegressor(RegressorMixin, _SparseModel):  # type: ignore[misc]
    """Find the few columns that predict a number or a censored time together, and which are interchangeable.

    It draws from the posterior of a linear model with a spike-and-slab prior, whose noise may have heavy
    tails. X may be a DataFrame or a sparse matrix, and may hold NaN and categories. A censored time is a
    structured array of the event and the time, as in scikit-survival; its log is modelled and predicted.

    Parameters
    ----------
    coverage : float
        The least probability that a credible set holds a column of the model.
    counts : "auto", True or False
        As in `CapacitySelector`. `coef_` is then for a doubling of a count, and new rows are treated alike.
    tol : float
        Sampling stops once no inclusion probability has a greater standard error.
    max_iter : int, optional
        Or else, with a warning, after so many rounds of each chain. The default is as many as make one or two
        minutes' work for one thread, and at least 300. Work is counted, and not timed.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        Threads, of which up to four are used; None is 1 and −1 all cores. The result does not depend on it.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    inclusion_probabilities_, inclusion_stderr_ : ndarray, one value a column
        The posterior probability that the column is in the model, and its Monte Carlo error.
    sets_ : list of ndarray
        The credible sets, as column indices with the likeliest first. At least one column of each is in the
        model, and any two of a set are correlated by 0.5 or more.
    set_probabilities_ : ndarray
        The posterior probability of that, for each set.
    short_list_ : ndarray
        The best column of each set, and as few more as predict about as well as the whole model.
    coef_, intercept_ : ndarray, float
        Averages over the posterior, in the units of X and y. A category of three or more levels has the
        standard deviation of its effect in `coef_`.
    level_effects_ : dict
        For the index of each such category, a Series of its levels' effects against the average row.
    unsettled_ : ndarray
        The columns whose error is still above `tol`, the worst first.
    copied_rows_ : ndarray
        The rows that were left out as copies of earlier ones.
    n_iter_ : int
        The rounds that each chain ran.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 1000))
    >>> X[:, 1] = X[:, 0]
    >>> y = 2 * X[:, 0] - X[:, 7] + rng.normal(size=100)
    >>> model = SparseRegressor(random_state=0).fit(X, y)
    >>> sorted(sorted(columns.tolist()) for columns in model.sets_)
    [[0, 1], [7]]
    """

    _is_classifier = False

    def _outcomes(self, y: Any, rows: int) -> tuple[list[Outcome], Floats | None]:
        if is_survival(y):
            return [survival_outcome(*checked_survival(y, rows))], None
        numbers = checks.finite_array("y", checked_vector("y", column_or_1d(y, warn=True), rows))
        return [numeric_outcome(numbers)], numbers

    def predict(self, X: Any, covariates: Any = None) -> Floats:
        """Return the expected target, or log time. Without `covariates`, they are taken to be average."""
        return self._predictions(X, covariates)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        """Return R², or for censored times Harrell's concordance."""
        predicted = self.predict(X, covariates)
        y, sample_weight = in_order_of(X, "y", y), in_order_of(X, "sample_weight", sample_weight)
        if not is_survival(y):
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        if sample_weight is not None:
            raise ValueError("the concordance of censored times takes no sample_weight")
        return concordance(*checked_survival(y, predicted.size), predicted)


@stored
class SparseClassifier(ClassifierMixin, _SparseModel):  # type: ignore[misc]
    """Find the few columns that predict a class together, and which of them are interchangeable.

    This is `SparseRegressor` for a probit model, with the same parameters and attributes. With more than two
    classes, each is fitted against the rest. A column then has its greatest inclusion probability among them,
    and `sets_` has the sets of all.

    Attributes
    ----------
    classes_ : ndarray
    coef_, intercept_ : ndarray
        On the probit scale, with a row for each class, or for the second of two.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 500))
    >>> y = np.where(X[:, 3] + 0.5 * rng.normal(size=200) > 0, "ill", "well")
    >>> SparseClassifier(random_state=0).fit(X, y).sets_
    [array([3])]
    """

    _is_classifier = True

    def _outcomes(self, y: Any, rows: int) -> tuple[list[Outcome], Floats | None]:
        labels = checked_vector("y", column_or_1d(y, warn=True), rows)
        labels = pd.Series(labels).infer_objects().to_numpy() if labels.dtype == object else labels
        if labels.dtype.kind == "f":
            checks.finite_array("y", labels)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        count = self.classes_.size
        if count < 2:
            raise ValueError(f"the target has one class, {str(labels[0])!r}, so nothing can predict it")
        if count > MOST_CLASSES:
            raise ValueError(f"the target may have at most {MOST_CLASSES} classes, got {count}")
        return [class_outcome(codes == code) for code in ([1] if count == 2 else range(count))], None

    def predict_proba(self, X: Any, covariates: Any = None) -> Floats:
        """Return each class's probability, averaged over the posterior."""
        chances = self._predictions(X, covariates)
        if self.classes_.size == 2:
            return np.hstack([1 - chances, chances]).clip(0.0, 1.0)
        chances = np.maximum(chances, np.finfo(float).tiny)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: Any, covariates: Any = None) -> Any:
        """Return the likeliest class. Without `covariates`, they are taken to be average."""
        likeliest = self.predict_proba(X, covariates).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None, covariates: Any = None) -> float:
        """Return the share of rows whose class is predicted."""
        y, sample_weight = in_order_of(X, "y", y), in_order_of(X, "sample_weight", sample_weight)
        return float(accuracy_score(y, self.predict(X, covariates), sample_weight=sample_weight))
