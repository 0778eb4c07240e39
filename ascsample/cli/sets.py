"""What `select --rule joint` says: each credible set in words, and the score on held-out rows."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.results import Table, align, with_error
from . import common
from .labelled import LabelledTable

_MOST_NAMED = 8  # columns of a set; the JSON and the CSV have all


class Report(NamedTuple):
    lines: list[str]
    summary: dict[str, Any]
    files: list[Path]


def _in_words(names: list[str]) -> str:
    named = ", ".join(map(common.printable, names[:_MOST_NAMED]))
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return named if len(names) == 1 else f"one of {named}{more}"


def _effect(data: LabelledTable, model: Any, column: int) -> str:
    """Give a column's sign, or a category's highest level. Among many classes, name the one moved most."""
    coefficients = np.atleast_2d(model.coef_)[:, column]
    place = int(np.abs(coefficients).argmax())
    of_class = f" for {str(model.classes_[place])!r}" if coefficients.size > 1 else ""
    name = data.X.columns[column]
    if data.X[name].dtype != "category":
        return ("+" if coefficients[place] > 0 else "−") + of_class
    if column in model.level_effects_:
        effects = model.level_effects_[column]
        highest = (effects if effects.ndim == 1 else effects.iloc[:, place]).idxmax()
    else:
        highest = data.X[name].cat.categories[-1 if coefficients[place] > 0 else 0]
    level = "a gap" if np.isnan(highest) else repr(data.level_name(name, highest))
    return f"highest at {level}{of_class}"


def _ranking(selector: Any) -> Table:
    frame = selector.model_.to_pandas()
    frame["selected"] = frame.index.isin(selector.get_feature_names_out())
    frame["set"] = (frame["set"] + 1).astype(object).where(frame["set"].notna(), None)
    frame = frame.reset_index()
    frame.insert(0, "rank", range(1, len(frame) + 1))
    return Table(tuple(frame.columns), tuple(frame.itertuples(index=False, name=None)))


def _held_out(data: LabelledTable, selector: Any, flag: bool | None) -> tuple[list[dict[str, Any]], str]:
    from ..features.joint import FOLDS, held_out_scores

    counts = "auto" if flag is None else flag
    try:
        scores = list(held_out_scores(selector, data.raw, data.y, data.groups, data.covariates, counts))
    except ValueError as error:
        return [], f"no score on held-out rows, since in one of {FOLDS} folds {error}"
    parts = [f"{row['predictor']} {with_error(row['score'], row['stderr'])}" for row in scores]
    return scores, f"{scores[0]['measure']} on held-out rows, in {FOLDS} folds: {'; '.join(parts)}"


def report_sets(arguments: argparse.Namespace, data: LabelledTable, selector: Any) -> Report:
    model, names = selector.model_, selector.feature_names_in_
    inclusion = model.inclusion_probabilities_
    ranking = _ranking(selector)
    files = common.save_table(arguments.out, ranking)
    if arguments.plot:
        from ..regression.plots import INCLUSION_SIZE

        files += common.save_plot(
            arguments.plot, lambda figure: model.plot(figure.subplots()), INCLUSION_SIZE
        )

    lines = [f"selected {selector.k_} of {names.size} columns (*): {selector.reason_}"]
    is_selected = selector.get_support()
    table = [["", "column", "effect", "its probability", "set's probability", "set"]]
    entries = [
        (columns[0], f"{probability:.3f}", _in_words(names[columns].tolist()))
        for columns, probability in zip(model.sets_, model.set_probabilities_, strict=True)
    ]
    others = np.setdiff1d(np.flatnonzero(is_selected), [entry[0] for entry in entries])
    entries += [(column, "", "") for column in others[np.argsort(-inclusion[others], kind="stable")]]
    for column, probability, words in entries:
        mark, name = "*" * int(is_selected[column]), common.printable(names[column])
        table.append(
            [mark, name, _effect(data, model, column), f"{inclusion[column]:.3f}", probability, words]
        )
    if entries:
        lines.append(align(table, left=len(table[0])))
    if entries and len(getattr(model, "classes_", ())) == 2:
        lines.append(f"effects are on the chance of {str(model.classes_[1])!r}")
    if entries and selector.task_ == "survival":
        lines.append("effects are on the time until the event")
    held_out, verdict = _held_out(data, selector, arguments.counts)
    summary = {
        "selected": [row["column"] for row in ranking if row["selected"]],
        "sets": [names[columns] for columns in model.sets_],
        "set_probabilities": model.set_probabilities_,
        "copied_rows": selector.copied_rows_,
        "unsettled": names[model.unsettled_],
        "held_out": held_out,
        "ranking": list(ranking),
    }
    return Report([*lines, verdict], summary, files)
