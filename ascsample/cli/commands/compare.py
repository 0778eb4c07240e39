"""`ascsample compare`: compare ranking algorithms on one table by their capacity."""

import argparse

from ..._core.results import align, with_error
from ...features.compare import compare_scores
from ...features.scoring import SCORES
from .. import common, labelled
from ..common import whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelled.add_flags(parser)
    labelled.add_resampling_flags(parser, permutations=19)
    parser.add_argument("--score", choices=SCORES, nargs="+", default=["rank", "f"], help="default rank f")
    parser.add_argument("--k", type=whole_number, help="the number of features (default the best)")
    parser.add_argument(
        "--max-features", type=whole_number, default=50, metavar="K", help="the largest k to try (default 50)"
    )
    common.add_output_flags(parser, "the comparison", "the capacities")


def run(arguments: argparse.Namespace) -> None:
    data = labelled.read_table(arguments)
    task = data.task(arguments.task)
    options = {
        name: getattr(arguments, name) for name in ("k", "max_features", "splits", "permutations", "workers")
    }
    table = compare_scores(
        data.X,
        data.y,
        arguments.score,
        task=task,
        groups=data.groups,
        covariates=data.covariates,
        counts=False,
        **options,
        rng=arguments.seed,
        progress=True,
    )
    files = common.save_table(arguments.out, table)
    if arguments.plot:
        from ...features.plots import draw_comparison

        files += common.save_plot(arguments.plot, lambda figure: draw_comparison(table, figure))
    lines = [["score", "k", "capacity (nats)", "on shuffled targets", "p-value"]]
    for row in table:
        real = with_error(row["capacity"], row["stderr"])
        null = with_error(row["null_capacity"], row["null_stderr"])
        lines.append([row["score"], str(row["k"]), real, null, f"{row['pvalue']:.3f}"])
    text = [*data.describe(task), align(lines, left=1)]
    if all(row["capacity"] <= row["null_capacity"] for row in table):
        text.append("no ranking repeats better than by chance: either no column matters, or all do equally")
    summary = {"task": task, "scores": list(table), "skipped": data.sheet.skipped}
    common.report(arguments, "\n".join(text), summary, files, data.sheet.notes)
