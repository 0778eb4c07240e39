"""The data of the paper's Figures 1 and 2: capacity against d, as estimated and as it truly is."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.random import child_key, root_key
from .._table import Table
from ..centroid.estimators import ESTIMATORS
from ..centroid.estimators.extremes import Extremes
from ..centroid.estimators.uniform import PAPER_DRAWS
from ..centroid.laws import scores
from ..centroid.model import MAX_D, Model, checked_model
from ..centroid.options import Options, make_plan
from ..subsets.counting import log_binomial
from .fit import MIN_POINTS, TwoExponentials, fit_two_exponentials
from .sweep import sweep

PAPER_DIMS = tuple(range(500, 20_001, 500))
_CURVE_POINTS = 48
_TRUE_TOL, _LOOSEST_TRUE_TOL = 0.002, 0.05  # nats, at k = 4 and at any k: far thinner than a drawn line
_LARGEST_D_WITHOUT_ENGINE = 10**4  # a point of "full" then takes about a second
_LARGEST_SIMULATED_D = 10**5
_TABLE_MARGIN = 20.0  # a table is still sound this many logits beyond its d


@dataclass(frozen=True)
class Study:
    """One noise level. `points` has a row for each d asked for, and `true_curve` spans the whole curve."""

    sigma: float
    k: int
    n: int
    label: str  # the noise and cost, where they are not the paper's
    supports: int | None  # None unless the estimate is the paper's
    points: Table
    true_curve: Table
    fit: TwoExponentials | None

    @property
    def peak(self) -> dict[str, Any]:
        return max(self.true_curve, key=lambda row: row["true_capacity"])

    @property
    def peak_is_inside(self) -> bool:
        """False if capacity still rises at the largest d that could be computed."""
        return bool(self.peak["d"] < self.true_curve.rows[-1][0])

    @property
    def name(self) -> str:
        return {1.0: "figure1", 2.0: "figure2"}.get(
            self.sigma, f"capacity_sigma{self.sigma!r}".removesuffix(".0")
        )


def _round_dimension(log_d: float, k: int) -> int:
    """Keep three digits, which is all that a log axis shows."""
    d = round(math.exp(log_d))
    return min(max(round(d, 3 - len(str(d))), k), MAX_D)


def _log_end(model: Model) -> float:
    """Return a log d from which capacity is nearly 0, or that of the largest d that can be served."""
    log_k = math.log(max(model.k, 1))
    if not _is_served_by_engine(model):
        return math.log(_LARGEST_D_WITHOUT_ENGINE)
    # Tables for a large d can be slow to make, so each is made only if the last did not reach.
    for log_d in (*(log_k + 20 * 2**step for step in range(4)), math.log(MAX_D)):
        width = scores.reach_of_signal(replace(model, d=max(_round_dimension(log_d, 1), model.k)))
        if (end := log_k + width + 3 * math.sqrt(width) + 4) <= log_d + _TABLE_MARGIN:
            break
    return min(end, math.log(MAX_D))


def _is_served_by_engine(model: Model) -> bool:
    return not Extremes().obstacle(replace(model, d=model.k + 1))


def _curve_dims(model: Model) -> list[int]:
    """The curve rises from d = k, and is drawn until it has fallen, and at least to the model's d."""
    k = max(model.k, 1)
    end = max(_log_end(model), math.log(model.d))
    count = _CURVE_POINTS if _is_served_by_engine(model) else _CURVE_POINTS // 4
    return sorted({_round_dimension(log_d, k) for log_d in np.linspace(math.log(k), end, count)})


def _near_peak(true_curve: Table, k: int) -> list[int]:
    dims = [row["d"] for row in true_curve]
    best = int(np.argmax(true_curve["value"]))
    low, high = math.log(dims[max(best - 1, 0)]), math.log(dims[min(best + 1, len(dims) - 1)])
    return sorted(
        {_round_dimension(log_d, max(k, 1)) for log_d in np.linspace(low, high, 11)[1:-1]} - set(dims)
    )


def _true_row(row: dict[str, Any]) -> tuple[float, float, float]:
    return row["value"], row["stderr"], log_binomial(row["d"], row["k"])


def _study(
    estimates: list[dict[str, Any]], supports: int | None, cost: dict[str, Any], run: dict[str, Any]
) -> Study:
    first = estimates[0]
    k, sigma, n = first["k"], first["sigma"], first["n"]
    dims = [row["d"] for row in estimates]
    label = f"{first['noise']} noise, {first['loss'].upper()} loss, {first['location']}"
    largest = checked_model(max(dims), k, sigma, n, **cost)
    is_paper_cost = largest.is_gaussian
    any_d = _is_served_by_engine(largest)

    def true_values(at: list[int]) -> Table:
        tol = min(_TRUE_TOL * max(1.0, k / 4), _LOOSEST_TRUE_TOL)
        effort: dict[str, Any] = {"tol": tol} if any_d else {"draws": PAPER_DRAWS}
        return sweep(at, k, sigma, n, **cost, **effort, **run)

    truths = list(true_values(dims))
    coarse = true_values(_curve_dims(largest))
    extra = _near_peak(coarse, k) if any_d else []
    true_curve = sorted([*coarse, *(true_values(extra) if extra else ())], key=lambda row: row["d"])
    x = np.array(dims, float)
    fit = (
        fit_two_exponentials(x, [row["value"] for row in estimates])
        if np.unique(x).size >= MIN_POINTS
        else None
    )
    points = tuple(
        (
            row["d"],
            row["value"],
            row["stderr"],
            row["beta"],
            float(fit(row["d"])) if fit else None,
            *_true_row(truth),
        )
        for row, truth in zip(estimates, truths, strict=True)
    )
    true_columns = ("true_capacity", "true_stderr", "ceiling")
    return Study(
        sigma=sigma,
        k=k,
        n=n,
        label="" if is_paper_cost else label,
        supports=supports,
        points=Table(("d", "capacity", "stderr", "beta", "fit", *true_columns), points),
        true_curve=Table(("d", *true_columns), tuple((row["d"], *_true_row(row)) for row in true_curve)),
        fit=fit,
    )


def default_method(largest: Model) -> str:
    """The paper's estimator where it applies; otherwise plain simulation, while that is affordable."""
    if largest.is_gaussian:
        return "uniform"
    return "full" if largest.d <= _LARGEST_SIMULATED_D else "auto"


def run_studies(
    sigmas: list[float],
    dims: list[int],
    k: int = 4,
    n: int = 100,
    *,
    cost: dict[str, Any] | None = None,
    estimator: dict[str, Any] | None = None,
    **run: Any,
) -> list[Study]:
    """Sweep d at each σ. `cost`, `estimator` and `run` hold options of `sweep`.

    The `estimator` options serve the values of d asked for; the true curve chooses its own.
    """
    cost = cost or {}
    estimator = {"method": "uniform"} | (estimator or {})
    chosen = ESTIMATORS.get(estimator["method"])
    is_biased = chosen is not None and chosen.is_biased
    if chosen and is_biased and estimator.get("supports") is None:
        estimator["supports"] = chosen.default_supports
    for sigma in sigmas:  # the true curve must be within reach before any work is done
        make_plan(checked_model(max(dims), k, sigma, n, **cost), Options())
    table = sweep(sorted(set(dims)), k, list(dict.fromkeys(sigmas)), n, **cost, **estimator, **run)
    supports = estimator["supports"] if is_biased else None
    # Draws of its own, so that the true curve checks the estimates even where both have one method.
    quiet = run | {"progress": False, "rng": int(child_key(root_key(run.get("rng")), "truth"))}
    return [
        _study([row for row in table if row["sigma"] == sigma], supports, cost, quiet)
        for sigma in dict.fromkeys(table["sigma"].tolist())
    ]
