"""The steps that every user's table takes before a model sees it.

Its rows are matched to the target's by name, its categories encoded, its copied rows left out, and its counts
normalised.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.types import Floats, Ints
from .columns import Features, checked_features
from .copies import copies_in_words, originals
from .counts import Normaliser, is_auto, without_depth
from .covariates import checked_covariates
from .design import Design, checked_survival, checked_units, checked_vector, is_survival, make_design
from .names import matched


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """The target, the groups and the covariates are as they were given, for the rows that stay."""

    features: Features
    y: Any
    groups: Any
    covariates: Any
    copies: Ints  # the rows that were left out
    normaliser: Normaliser | None  # of counts

    def design(self, task: str) -> Design:
        try:
            return make_design(self.features.shape, self.y, self.groups, task, self.covariates)
        except ValueError as error:
            raise ValueError(f"{error}{copies_in_words(self.copies)}") from None


def _labels(y: Any, rows: int) -> Floats | None:
    """Return numbers that are equal where the targets are."""
    if y is None:
        return None
    if is_survival(y):
        return np.column_stack(checked_survival(y, rows))
    return np.asarray(pd.factorize(checked_vector("y", y, rows))[0], float)


def copied_rows(features: Features, y: Any, groups: Any) -> Ints:
    """Equal rows of one group are no copies, since the group already counts once."""
    rows = features.shape[0]
    units = checked_units(groups, rows, least=1)
    return np.flatnonzero(units[originals(features.values, _labels(y, rows))] != units)


def _some_rows(given: Any, rows: Ints) -> Any:
    if given is None:
        return None
    return given.iloc[rows] if hasattr(given, "iloc") else np.asarray(given)[rows]


def prepared(
    X: Any, y: Any, groups: Any, covariates: Any, counts: Any, validate: Callable[..., Any] | None = None
) -> Prepared:
    """`validate` is as in `checked_features`, and `counts` as in `without_depth`."""
    y, groups, covariates = matched(X, y, groups, covariates)
    features = checked_features(X, y is not None, validate)
    rows = features.shape[0]
    copies = copied_rows(features, y, groups)
    if copies.size:
        kept = np.delete(np.arange(rows), copies)
        features = replace(features, values=features.values[kept], given=_some_rows(features.given, kept))
        y = _some_rows(y, kept)
        groups = _some_rows(groups, kept)
        if covariates is not None:
            checked_covariates(covariates, rows)  # while their length can still be compared
            covariates = pd.DataFrame(covariates).iloc[kept]
    if y is None and is_auto(counts):
        counts = False  # the question is then whether a centre is 0, which a log would change
    features, normaliser = without_depth(features, counts, y)
    return Prepared(
        features=features, y=y, groups=groups, covariates=covariates, copies=copies, normaliser=normaliser
    )
