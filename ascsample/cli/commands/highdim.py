"""`ascsample highdim`, which is also `python run_highdim.py`."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..._checks import short
from ..._optional import require
from ..._output.files import prepare_folder
from ..._results import with_error
from ..._table import align
from ...centroid.estimators import ESTIMATORS
from ...centroid.estimators.uniform import PAPER_DRAWS
from ...centroid.model import checked_model
from ...experiments.fit import MIN_POINTS
from ...experiments.highdim import PAPER_DIMS, Study, default_method, run_studies
from .. import centroid_flags, common, dimensions

_SHOWN_ROWS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sigma",
        type=float,
        nargs="+",
        default=[2.0],
        help="noise levels: 1 is Figure 1, 2 is Figure 2 (default 2)",
    )
    centroid_flags.add_size_flags(parser)
    parser.add_argument(
        "--dims",
        type=dimensions.whole_numbers,
        nargs="+",
        default=[list(PAPER_DIMS)],
        help=f"values of d: {dimensions.HELP} (default 500:20000:500)",
    )
    centroid_flags.add_cost_flags(parser)
    centroid_flags.add_estimator_flags(
        parser, "uniform, the paper's; for any other noise or cost full, or auto past d = 1e5"
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="save each point here, and resume from it"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the points on this Dask scheduler")
    common.add_folder_flag(parser)
    common.add_run_flags(parser)


def _connect(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    distributed = require("distributed", "dask")
    try:
        client: AbstractContextManager[Any] = distributed.Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError, AssertionError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    return client


def _summary(study: Study) -> str:
    rows = list(study.points)
    shown = sorted({round(i * (len(rows) - 1) / (_SHOWN_ROWS - 1)) for i in range(_SHOWN_ROWS)})
    table = [["d", "paper's estimate" if study.supports else "estimate", "true capacity", "log C(d,k)"]]
    for row in (rows[i] for i in shown):
        estimate = with_error(row["capacity"], row["stderr"])
        truth = with_error(row["true_capacity"], row["true_stderr"])
        table.append([short(row["d"]), estimate, truth, f"{row['ceiling']:.3f}"])
    peak = study.peak
    lines = [
        f"sigma={study.sigma:g}, k={study.k}, n={study.n}: nats at {len(shown)} of {len(rows)} values of d",
        align(table),
        f"fit: {study.fit}" if study.fit else f"no fit: it needs at least {MIN_POINTS} values of d",
        f"the true capacity {'peaks at' if study.peak_is_inside else 'has risen to'} "
        f"{with_error(peak['true_capacity'], peak['true_stderr'])} near d={short(peak['d'])}",
    ]
    return "\n".join(lines)


def run(arguments: argparse.Namespace) -> None:
    dims = [d for word in arguments.dims for d in word]
    cost = centroid_flags.cost_options(arguments)
    largest = checked_model(max(dims), arguments.k, arguments.sigma[0], arguments.n, **cost)
    estimator = centroid_flags.estimator_options(arguments, default_method(largest))
    chosen = ESTIMATORS.get(estimator["method"])
    if chosen and chosen.is_slow_at_large_d and arguments.tol is None and arguments.draws is None:
        estimator["draws"] = PAPER_DRAWS
    folder = prepare_folder(arguments.out)
    with _connect(arguments.scheduler) as client:
        studies = run_studies(
            arguments.sigma,
            dims,
            arguments.k,
            arguments.n,
            cost=cost,
            estimator=estimator | {"checkpoint": arguments.checkpoint},
            rng=arguments.seed,
            workers=None if arguments.workers == -1 else arguments.workers,
            progress=True,
            executor=client,
        )
    from ...figures.highdim import save_study

    files = [path for study in studies for path in save_study(study, folder)]
    results = [
        {
            "sigma": study.sigma,
            "fit": study.fit and asdict(study.fit),
            "peak": study.peak,
            "points": list(study.points),
        }
        for study in studies
    ]
    settings = {"k": arguments.k, "n": arguments.n, "method": estimator["method"], "seed": arguments.seed}
    common.report(arguments, "\n\n".join(map(_summary, studies)), settings | {"results": results}, files)
