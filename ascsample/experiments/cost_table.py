"""The paper's Table I: capacity, generalization error and overlap of four costs under each noise."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._kernels.random import child_generator, child_key, root_key
from .._montecarlo.averaging import Average, Effort, IndependentSampler, Moments, average
from .._montecarlo.peak import best_beta
from .._montecarlo.threads import ordered_map, thread_count
from .._output.progress import progress_bar
from .._table import Table
from .._types import Floats, Seed
from ..centroid.capacity import capacity_ceiling
from ..centroid.estimators.full import Full
from ..centroid.model import MAX_BETA, Model, ceiling_model, checked_model
from ..centroid.noise import BUILT_IN
from ..centroid.objective import f
from ..centroid.search import typical_beta
from ..centroid.unseen import allowance
from ..subsets.pairs import pair_information
from .points import as_axis

PAPER_SIGMAS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20)
COSTS = {"1bar": ("l1", "mean"), "1med": ("l1", "median"), "2bar": ("l2", "mean"), "2med": ("l2", "median")}
# Each block of the table, and whether more is better.
BLOCKS = {"capacity": True, "generalization_error": False, "overlap": True}
MAX_D = 10**6
_TIE = 5e-4  # the paper's last printed digit


def _unit_pairs(model: Model, rng: np.random.Generator, count: int) -> Floats:
    return model.unit_statistics(rng, 2 * count * model.d).reshape(2, count, model.d)


def _best_beta(model: Model, units: Floats) -> float:
    first, second = model.scores(model.centres(units))

    def curve(betas: Floats, draws: int) -> Average:
        moments = Moments()
        moments.add(pair_information(first[:draws], second[:draws], model.k, betas), np.zeros(draws))
        value, stderr = moments.mean_and_stderr()
        return Average(value=value, stderr=np.hypot(stderr, allowance(f(betas, model))(draws)), draws=draws)

    draws = len(first)
    return best_beta(
        curve,
        typical_beta(model),
        scan_draws=min(draws, Full.scan_draws),
        draws=draws,
        tol=Full.default_tol,
        limit=MAX_BETA,
    )


def _measures(model: Model, beta: float, units: Floats, shuffles: Any) -> Floats:
    """Return I_β, R(μ*, X″) and μ*·μ0 for each pair, where μ* is the best hypothesis on X′."""
    centres = model.centres(units)
    first, second = model.scores(centres)
    # Ranking shuffled features breaks ties at random.
    places = np.argpartition(-np.take_along_axis(first, shuffles, axis=1), model.k - 1, axis=1)[:, : model.k]
    chosen = np.take_along_axis(shuffles, places, axis=1)
    cost_of_nothing = (np.abs(centres[1]) if model.loss == "l1" else centres[1] ** 2).sum(axis=1)
    error = cost_of_nothing - np.take_along_axis(second, chosen, axis=1).sum(axis=1)
    information = pair_information(first, second, model.k, np.array([beta]))[:, 0]
    return np.column_stack([information, error, (chosen < model.k).sum(axis=1)])


def _cells(models: list[Model], draws: int, threads: int, key: np.uint64) -> list[dict[str, float]]:
    """Measure models that differ only in σ and loss on the same noise, so that they compare closely."""
    shared = models[0]
    pilot_size = max(16, min(max(256, 10 * math.isqrt(draws)), 10**7 // shared.d))
    pilot = _unit_pairs(shared, child_generator(key, "search"), pilot_size)
    betas = list(ordered_map(lambda model: _best_beta(model, pilot), models, threads))

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        rng = child_generator(key, first)
        units = _unit_pairs(shared, rng, last - first)
        shuffles = rng.permuted(np.tile(np.arange(shared.d), (last - first, 1)), axis=1)
        measures = [
            _measures(model, beta, units, shuffles) for model, beta in zip(models, betas, strict=True)
        ]
        return np.hstack(measures), np.zeros(last - first)

    # The blocks do not depend on the list of σ, so neither does a cell.
    result = average(IndependentSampler(draw, 1, 1000.0 * shared.d), Effort(draws=draws, threads=threads))
    cells = []
    for model, beta, value, stderr in zip(
        models, betas, result.value.reshape(-1, 3), result.stderr.reshape(-1, 3), strict=True
    ):
        cell = {"beta": beta if value[0] > 0 else 0.0}
        for block, mean, error in zip(BLOCKS, value.tolist(), stderr.tolist(), strict=True):
            cell |= {block: mean, f"{block}_stderr": error, f"{block}_sd": error * math.sqrt(draws)}
        unseen = allowance(f(np.array([beta]), model))(draws)[0]
        cells.append(
            cell | {"capacity": max(cell["capacity"], 0.0), "capacity_stderr": math.hypot(stderr[0], unseen)}
        )
    return cells


def _mark_best(rivals: list[dict[str, Any]]) -> None:
    for block, more_is_better in BLOCKS.items():
        best = (max if more_is_better else min)(row[block] for row in rivals)
        for row in rivals:
            row[f"{block}_best"] = abs(row[block] - best) < _TIE


def cost_table(
    d: int = 50,
    k: int = 4,
    sigma: float | Iterable[float] = PAPER_SIGMAS,
    n: int = 100,
    *,
    noise: Any = tuple(BUILT_IN),
    draws: int = 1000,
    ceiling: bool = False,
    rng: Seed = None,
    workers: int = -1,
    progress: bool = False,
) -> Table:
    """Compare the costs 1bar, 1med, 2bar and 2med (L1 or L2; mean or median) on `draws` pairs of data sets.

    The defaults give the paper's Table I. `sigma` and `noise` take one value or several, and d may
    be up to 1e6. The other arguments are those of `generalization_capacity`.

    Returns
    -------
    Table
        A row for each noise, σ and cost. Each of capacity, generalization_error and overlap comes
        with _stderr, _sd (over pairs) and _best. `ceiling=True` adds `capacity_ceiling`.

    Examples
    --------
    >>> table = cost_table(sigma=4, noise="laplace", rng=0)
    >>> table["cost"][table["capacity_best"]].tolist()
    ['2med']
    """
    sigmas = as_axis("sigma", sigma)
    noises = as_axis("noise", noise)
    d = _checks.integer("d", d, 2, MAX_D)
    k = _checks.integer("k", k, 1, MAX_D)
    grid = [list(dict.fromkeys(checked_model(d, k, level, n, law) for level in sigmas)) for law in noises]
    draws = _checks.integer("draws", draws, 2, 10**8)
    threads = thread_count(workers)
    key = root_key(rng)
    for model, *_ in grid:
        if obstacle := Full().obstacle(model):
            raise ValueError(f"the table {obstacle}")
        if ceiling:
            ceiling_model(model)  # refuses a law that has no density
    rows = []
    with progress_bar(progress, sum(map(len, grid)) * (len(COSTS) + ceiling), "cell") as advance:
        for bases in grid:
            label = bases[0].noise.label
            cells = dict[Model, dict[str, float]]()
            for location in ("mean", "median"):
                models = [
                    replace(base, loss=loss, location=location) for base in bases for loss in ("l1", "l2")
                ]
                cells |= dict(
                    zip(models, _cells(models, draws, threads, child_key(key, label, location)), strict=True)
                )
                advance(len(models))
            for base in bases:
                extra = {}
                if ceiling:
                    seed = child_generator(key, label, base.sigma)
                    top = capacity_ceiling(
                        d, k, base.sigma, n, noise=base.noise, draws=draws, rng=seed, workers=workers
                    )
                    extra = {"ceiling": top.value, "ceiling_stderr": top.stderr}
                    advance(1)
                rivals = [
                    {"noise": label, "sigma": base.sigma, "cost": cost}
                    | cells[replace(base, loss=loss, location=location)]
                    | extra
                    for cost, (loss, location) in COSTS.items()
                ]
                _mark_best(rivals)
                rows += rivals
    return Table(tuple(rows[0]), tuple(tuple(row.values()) for row in rows))
