"""Compare ranking algorithms on one table by their capacity."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import checks
from .._core.notices import progress_bar, warn_user
from .._core.random import root_key
from .._core.results import Table
from .._core.threads import thread_count
from .._core.types import Floats, Seed
from ..tables.copies import copies_in_words
from ..tables.matrices import standard_error
from ..tables.prepared import prepared
from .procedure import why_untestable
from .scoring import Scoring, make_score

_COLUMNS = ("score", "capacity", "stderr", "k", "beta", "null_capacity", "null_stderr", "pvalue")


def _name(score: Any) -> str:
    if isinstance(score, str):
        return score
    return getattr(score, "__name__", None) or " ".join(repr(score).split())


def _named(scores: Any) -> list[tuple[str, Any]]:
    if isinstance(scores, Mapping):
        return [(str(name), score) for name, score in scores.items()]
    return [(_name(score), score) for score in (scores if isinstance(scores, list | tuple) else [scores])]


def _capacity(
    scoring: Scoring, target: Floats, splits: int, low: int, high: int
) -> tuple[float, float, int, float]:
    """Return the capacity for k from `low` to `high`, its standard error, and the k and β that reach it."""
    halves = scoring.halves(splits, target)
    betas = np.union1d(scoring.betas(halves, low), scoring.betas(halves, high))
    information = scoring.information(halves, betas, high)[..., low:]
    at_beta, at_k = np.unravel_index(information.mean(axis=0).argmax(), information.shape[1:])
    best = information[:, at_beta, at_k]
    return max(float(best.mean()), 0.0), float(standard_error(best)), low + int(at_k), float(betas[at_beta])


def compare_scores(
    X: Any,
    y: Any = None,
    scores: Any = ("rank", "f"),
    *,
    k: int | None = None,
    max_features: int = 50,
    task: str = "auto",
    groups: Any = None,
    covariates: Any = None,
    counts: bool | str = "auto",
    splits: int = 20,
    permutations: int = 19,
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> Table:
    """Return the capacity of each score on one table, beside what it earns on shuffled targets.

    A score that prefers some columns whatever the target, such as an unstandardised mean, is
    reproducible and useless. So judge by how far `capacity` exceeds `null_capacity`.

    Parameters
    ----------
    scores : sequence, or mapping from names
        Anything that `CapacitySelector` takes as `score_func`. All meet the same splits and shuffles.
    k : int, optional
        The number of features; by default the best up to `max_features` and half the columns.

    The other arguments are those of `CapacitySelector` and its `fit`.

    Returns
    -------
    Table
        score, capacity, stderr, k, beta, null_capacity, null_stderr, and the pvalue of the capacity
        among the shuffles. `stderr` is over splits of this table, not over new tables.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> table = compare_scores(*load_wine(return_X_y=True), ["rank", "f"], rng=0)
    >>> bool((table["capacity"] > table["null_capacity"]).all())
    True
    """
    splits = checks.integer("splits", splits, 2, 1000)
    permutations = checks.integer("permutations", permutations, 2, 10**5)
    most = checks.integer("max_features", max_features, 1, 10**9)
    threads = thread_count(workers)
    key = root_key(rng)
    named = _named(scores)
    if not named:
        raise ValueError("scores must name at least one score, got none")
    table = prepared(X, None if task == "mean" else y, groups, covariates, counts)
    features = table.features
    design = table.design(task)
    if table.copies.size:
        warn_user(
            UserWarning(f"the table has {design.target.size} distinct rows{copies_in_words(table.copies)}")
        )
    if (d := int(features.varying.sum())) < 2:
        raise ValueError(f"a ranking needs at least 2 columns that vary, got {d}")
    low, high = (1, min(most, d // 2)) if k is None else (checks.integer("k", k, 1, d - 1),) * 2
    rivals = [(name, make_score(score, features, design, key)) for name, score in named]
    rows = []
    with progress_bar(progress, len(rivals) * splits * (1 + permutations), "split") as advance:
        for name, score in rivals:
            # Halves balanced in the real classes would agree better, even for a score that ignores them.
            scoring = Scoring(score, design, key, threads, advance, is_stratified=False)
            if obstacle := why_untestable(scoring):
                warn_user(UserWarning(f"the p-value of {name!r} says nothing: {obstacle}"))
            real = _capacity(scoring, design.outcome, splits, low, high)
            shuffled = map(scoring.shuffled_target, range(permutations))
            null = np.array([_capacity(scoring, target, splits, low, high)[0] for target in shuffled])
            pvalue = (1 + int(np.count_nonzero(null >= real[0]))) / (1 + permutations)
            rows.append((name, *real, float(null.mean()), float(standard_error(null)), pvalue))
    return Table(_COLUMNS, tuple(rows))
