"""Draw how each target of the planner is approached as n grows."""

from matplotlib.figure import Figure

from .._output.plotting import BLUE, GREEN, GREY, RED, literal
from .._table import Table

TARGET_LABELS = {
    "capacity": "capacity / log C(d,k)",
    "overlap": "share of true features found",
    "exact": "chance of exact recovery",
}
_COLOURS = dict(zip(TARGET_LABELS, (GREEN, BLUE, RED), strict=True))


def draw_plan(figure: Figure, curves: Table, needed: dict[str, int], fraction: float, title: str) -> None:
    ax = figure.subplots()
    ax.axhline(fraction, color=GREY, linestyle=":")
    for target, label in TARGET_LABELS.items():
        rows = f": n = {needed[target]:,}" if target in needed else ""
        ax.plot(curves["n"], curves[target], color=_COLOURS[target], label=label + rows)
        if target in needed:
            ax.plot(needed[target], fraction, "o", color=_COLOURS[target])
    ax.set(xlabel="rows n", ylabel="share reached", xlim=(0, None), ylim=(-0.02, 1.02))
    ax.set_title(f"Rows needed to reach {fraction:g}\n{literal(title)}", fontsize=11, wrap=True)
    ax.grid(alpha=0.25)
    figure.legend(loc="outside lower center", frameon=False)
