"""Capacities over a grid of settings."""

import itertools
import math
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.random import child_key, root_key
from .._output.files import PathLike
from .._output.notices import warn_user
from .._output.progress import progress_bar
from .._results import Capacity
from .._table import Table
from .._types import Seed
from ..centroid.estimators.base import Plan
from ..centroid.model import Model, checked_model
from ..centroid.options import Options, checked_options, make_plan, plan_warnings, wait_notice
from ..centroid.search import capacity_work, edge_warning, find_capacity
from .checkpoint import Checkpoint

MAX_POINTS = 10**6
_AXES = ("d", "k", "sigma", "n", "noise", "loss", "location")
_RESULTS = ("value", "stderr", "beta", "method", "draws")
_MAX_PENDING = 1024


def _settings_of(model: Model) -> tuple[Any, ...]:
    return model.d, model.k, model.sigma, model.n, model.noise.label, model.loss, model.location


def _evaluate(model: Model, options: Options, key: int) -> Capacity:
    """A point's stream depends on the seed and its own settings, never on its neighbours."""
    return find_capacity(
        model, options, make_plan(model, options), child_key(np.uint64(key), *_settings_of(model))
    )


def _warn_once_of_each_kind(found: Iterable[Warning | None]) -> None:
    """Warnings are of one kind if their first words agree. Numbers come later."""
    kinds = {tuple(str(warning).split()[:3]): warning for warning in found if warning}
    for warning in kinds.values():
        warn_user(warning)


def _announce_wait(points: list[tuple[Model, Plan]], options: Options) -> None:
    if points:
        work = sum(capacity_work(model, options, plan) for model, plan in points)
        model, plan = points[-1]
        wait_notice(model, plan)(1e-9 * work / plan.effort.threads)


def as_axis(name: str, values: Any) -> list[Any]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    axis = list(itertools.islice(values, MAX_POINTS + 1))
    if not axis:
        raise ValueError(f"{name} must have at least one value, got none")
    return axis


def _run_on(
    executor: Executor, todo: dict[int, Model], options: Options, key: int
) -> Generator[tuple[int, Capacity], None, None]:
    """Yield points as they finish. The executor is the caller's, so only our own futures are cancelled."""
    waiting = iter(todo.items())
    pending: dict[Future[Capacity], int] = {}
    try:
        while True:
            for point, model in itertools.islice(waiting, _MAX_PENDING - len(pending)):
                pending[executor.submit(_evaluate, model, options, key)] = point
            if not pending:
                return
            done = wait(pending, return_when=FIRST_COMPLETED).done
            # Failures come last, so that every finished point is saved first.
            for future in sorted(
                done, key=lambda future: future.cancelled() or future.exception() is not None
            ):
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


def sweep(
    d: Any,
    k: Any,
    sigma: Any,
    n: Any = 100,
    *,
    noise: Any = "gaussian",
    loss: Any = "l2",
    location: Any = "mean",
    method: str = "auto",
    search: str = "auto",
    betas: ArrayLike | None = None,
    tol: float | None = None,
    draws: int | None = None,
    supports: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
    checkpoint: PathLike | None = None,
    executor: Executor | None = None,
) -> Table:
    """Compute `generalization_capacity` at every combination of the settings.

    Parameters
    ----------
    d, k, sigma, n, noise, loss, location
        Each is one value or a sequence; the later ones vary faster. At most 1e6 points, all of
        which are checked before any work.
    workers : int, optional
        Threads for each point. By default all cores, or one under an executor.
    checkpoint : path, optional
        Each point is saved here as it finishes, and the same call resumes from it. A file made with
        other settings or another seed is refused. With `rng=None` its stored seed is used.
    executor : concurrent.futures.Executor or a Dask client, optional
        Runs the points. It is left open.

    The other arguments are those of `generalization_capacity`. A point's result depends on the seed
    and its own settings alone: not on the other points, the executor, or interruptions.

    Returns
    -------
    Table
        The settings and the columns value, stderr, beta, method and draws.

    Examples
    --------
    >>> sweep([1e3, 1e6, 1e9], 4, 2, rng=0)["value"].round(1)
    array([23.1, 34.2, 22.4])
    """
    axes = [
        as_axis(name, values)
        for name, values in zip(_AXES, (d, k, sigma, n, noise, loss, location), strict=True)
    ]
    if (size := math.prod(map(len, axes))) > MAX_POINTS:
        raise ValueError(f"a sweep may have at most {MAX_POINTS} points, got {size} or more")
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)  # type: ignore[union-attr]
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask client, got {executor!r}")
    workers = (-1 if executor is None else 1) if workers is None else workers
    options = checked_options(
        method=method, search=search, betas=betas, tol=tol, draws=draws, supports=supports, workers=workers
    )
    models = [checked_model(*point) for point in itertools.product(*axes)]
    plans = [make_plan(model, options) for model in models]
    rows = [_settings_of(model) for model in models]
    key = int(root_key(rng))

    store = None
    results: dict[int, Capacity] = {}
    if checkpoint is not None:
        store = Checkpoint(
            checkpoint, _describe(rows, axes, options), size, key, key_is_chosen=rng is not None
        )
        key = store.key
        results = dict(store.finished)
    found = (plan_warnings(model, options, plan) for model, plan in zip(models, plans, strict=True))
    _warn_once_of_each_kind(itertools.chain.from_iterable(found))

    todo = {point: model for point, model in enumerate(models) if point not in results}
    if executor is None:  # the power of an executor is unknown
        _announce_wait([(models[point], plans[point]) for point in todo], options)
    inline = ((point, _evaluate(model, options, key)) for point, model in todo.items())
    finishing = inline if executor is None else _run_on(executor, todo, options, key)
    with progress_bar(progress and bool(todo), len(todo), "point") as advance, closing(finishing):
        for point, result in finishing:
            results[point] = result
            if store:
                store.save(point, result)
            advance(1)
    _warn_once_of_each_kind(edge_warning(models[point], options, result) for point, result in results.items())
    cells = ((*row, *(getattr(results[point], name) for name in _RESULTS)) for point, row in enumerate(rows))
    return Table(_AXES + _RESULTS, tuple(cells))


def _describe(rows: list[tuple[Any, ...]], axes: list[list[Any]], options: Options) -> dict[str, Any]:
    """Return everything that decides the table, in checked form so that 1e3 and 1000 are the same."""
    settings = {}
    stride = len(rows)
    for column, (name, axis) in enumerate(zip(_AXES, axes, strict=True)):
        stride //= len(axis)
        settings[name] = [rows[i * stride][column] for i in range(len(axis))]
    return settings | {
        name: value for name, value in vars(options).items() if name not in ("workers", "progress")
    }
