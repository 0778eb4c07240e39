"""`ascsample forecast`: say from a pilot how many rows it takes for the chosen columns to replicate."""

import argparse
import math
from typing import Any

from ..._core.results import Table, align
from ...centroid.planning import OutOfReach
from ...centroid.recovery import USUAL_FDR
from ...features.forecast import Forecast
from ...features.marginal import DEFAULT_SCORE, MARGINAL_SCORES
from ...features.pilot import forecast
from ...tables.copies import copies_in_words
from .. import common, labelled
from ..common import whole_number

_GROWTHS = 1, 2, 4, 8  # the default sizes, as multiples of the pilot's
_GOALS = 0.5, 0.8  # the agreements for which the rows needed are printed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labelled.add_flags(parser, needs_target=True)
    parser.add_argument(
        "--top", type=whole_number, help="length of a list (default 50, or fewer in a narrow table)"
    )
    parser.add_argument(
        "--score", choices=MARGINAL_SCORES, default=DEFAULT_SCORE, help=f"default {DEFAULT_SCORE}"
    )
    parser.add_argument("--fdr", type=float, default=USUAL_FDR, help="false discovery rate (default 0.05)")
    parser.add_argument(
        "--n",
        type=whole_number,
        nargs="+",
        help="rows of the studies (default 1, 2, 4 and 8 times the pilot's)",
    )
    common.add_output_flags(parser, "the forecast at each n", "both curves against n")


def _needed(result: Forecast, goal: float) -> dict[str, Any]:
    try:
        n = result.required_samples(agreement=goal)
    except OutOfReach as reason:
        return {"agreement": goal, "n": None, "low": None, "high": None, "reason": str(reason)}
    return {"agreement": goal, "n": int(n), "low": n.low, "high": n.high, "reason": None}


def _goal_in_words(goal: dict[str, Any], top: int) -> str:
    aim = f"For two studies to share {goal['agreement']:.0%} of their top {top}"
    if goal["n"] is None:
        return f"{aim}, no number of rows can be given: {goal['reason']}."
    span = f"{goal['low']:,} " + ("or more" if goal["high"] == math.inf else f"to {goal['high']:,}")
    return f"{aim}, each needs about {goal['n']:,} rows (80% interval: {span})."


def _sentences(result: Forecast, goals: list[str], fdr: float) -> list[str]:
    halves, whole = result.measured
    copies = copies_in_words(result.copied_rows)
    if not result.has_signal:
        return [
            f"{result._no_signal[0].upper()}{result._no_signal[1:]}{copies}.",
            "So no number of rows can be promised, and the intervals below reach down to chance.",
        ]
    return [
        f"The pilot has signal (p = {result.pvalue:.2g}){copies}.",
        f"Its halves share {halves['agreement']:.0%} of their top {result.top} columns.",
        f"In the whole of it, {whole['discoveries']:,} columns pass a false discovery rate of {fdr:g}.",
        *goals,
    ]


def _text(table: Table) -> str:
    lines = [["rows", "agreement", "80% interval", "discoveries", "80% interval"]]
    for n, agreement, low, high, discoveries, fewest, most in table.rows:
        shares = f"{agreement:.0%}", f"{low:.0%} to {high:.0%}"
        lines.append([f"{n:,}", *shares, f"{discoveries:,.0f}", f"{fewest:,.0f} to {most:,.0f}"])
    return align(lines)


def run(arguments: argparse.Namespace) -> None:
    data = labelled.read_table(arguments)
    task = data.task(arguments.task)
    result = forecast(
        data.X,
        data.y,
        top=arguments.top,
        fdr=arguments.fdr,
        covariates=data.covariates,
        groups=data.groups,
        score=arguments.score,
        task=task,
        counts=False,
        rng=arguments.seed,
        workers=arguments.workers,
        progress=True,
    )
    table = result.at(arguments.n or [growth * result.measured["n"][-1] for growth in _GROWTHS])
    needed = [_needed(result, goal) for goal in _GOALS]
    goals = [_goal_in_words(goal, result.top) for goal in needed]
    shorter = None
    if short := result.shorter:
        for_short = [_needed(short, goal) for goal in _GOALS]
        shorter = {"top": short.top, "required_samples": for_short}
        goals += [_goal_in_words(goal, short.top) for goal in for_short]
    files = common.save_table(arguments.out, table)
    if arguments.plot:
        from ...features.plots import FORECAST_SIZE, draw_forecast

        files += common.save_plot(arguments.plot, lambda figure: draw_forecast(result, figure), FORECAST_SIZE)
    summary = {
        "task": task,
        "target": data.target,
        "rows": len(data.X),
        "columns": data.X.shape[1],
        "top": result.top,
        "fdr": arguments.fdr,
        "has_signal": result.has_signal,
        "pvalue": result.pvalue,
        "obstacle": result._obstacle,
        "copied_rows": result.copied_rows,
        "measured": list(result.measured),
        "forecast": list(table),
        "required_samples": needed,
        "shorter": shorter,
        "skipped": data.sheet.skipped,
    }
    lines = [*data.describe(task), *_sentences(result, goals, arguments.fdr), _text(table)]
    common.report(arguments, "\n".join(lines), summary, files, data.sheet.notes)
