"""Draw a comparison of scores."""

import numpy as np
from matplotlib.figure import Figure

from .._output.plotting import BLUE, GREY, literal
from .._table import Table


def draw_comparison(table: Table, figure: Figure) -> Figure:
    ax = figure.subplots()
    places = np.arange(len(table))
    ax.bar(
        places - 0.2, table["capacity"], 0.4, yerr=2 * table["stderr"], color=BLUE, label="the real target"
    )
    ax.bar(
        places + 0.2,
        table["null_capacity"],
        0.4,
        yerr=2 * table["null_stderr"],
        color=GREY,
        label="shuffled targets",
    )
    ax.set_xticks(places, [f"{literal(row['score'])}\nk = {row['k']}" for row in table])
    ax.set(ylabel="capacity (nats) ± 2 standard errors", title="The capacity of each score on this table")
    ax.legend()
    return figure
