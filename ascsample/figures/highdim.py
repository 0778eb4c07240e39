"""Draw Figures 1 and 2: the paper's panel, and beside it the true capacity."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._output.plotting import BLUE, GREEN, GREY, RED, literal, new_figure
from ..experiments.highdim import Study
from .saving import save_figure_and_table


def power_of_ten(number: float) -> str:
    mantissa, exponent = f"{number:.1e}".split("e")
    return f"{number:g}" if number < 1e4 else rf"{mantissa}\times10^{{{int(exponent)}}}"


def _draw_estimate(ax: Axes, study: Study) -> None:
    d = study.points["d"].astype(float)
    wide = d.max() > 1000 * d.min()
    label = "estimate ± 1 standard error"
    ax.errorbar(
        d, study.points["capacity"], study.points["stderr"], fmt="o", color=BLUE, ms=4, capsize=2, label=label
    )
    if study.fit:
        x = (np.geomspace if wide else np.linspace)(d.min(), d.max(), 600)
        ax.plot(x, study.fit(x), color=RED, label=r"fit $y = a\,e^{bx} + c\,e^{dx}$")
    ax.set_xscale("log" if wide else "linear")
    if not wide:
        ax.locator_params(axis="x", nbins=5)
    paper = f"The paper's estimate: {study.supports:,} uniform supports" if study.supports else None
    ax.set_title(paper or "Unbiased estimate")
    ax.legend()


def _draw_truth(ax: Axes, study: Study) -> None:
    d = study.true_curve["d"].astype(float)
    capacity = study.true_curve["true_capacity"]
    asked = study.points["d"].astype(float)
    peak = study.peak
    top = 1.5 * max(peak["true_capacity"], study.points["capacity"].max(), 1e-3)
    ax.plot(d, study.true_curve["ceiling"], "--", color=GREY, label=r"ceiling $\log C(d,k)$")
    ax.plot(d, capacity, color=GREEN, linewidth=2, label="true capacity (band: 2 standard errors)")
    error = 2 * study.true_curve["true_stderr"]
    ax.fill_between(d, capacity - error, capacity + error, color=GREEN, alpha=0.25, linewidth=0)
    ax.axvspan(asked.min(), asked.max(), color=BLUE, alpha=0.08, linewidth=0)
    ax.plot(asked, study.points["capacity"], "o", color=BLUE, ms=2.5, label="the left panel's points")
    if study.peak_is_inside:
        ax.plot(float(peak["d"]), peak["true_capacity"], "*", color=GREEN, ms=13)
        text = rf"peak: {peak['true_capacity']:.4g} nats at $d \approx {power_of_ten(float(peak['d']))}$"
        at = float(peak["d"]), peak["true_capacity"]
        ax.annotate(text, at, xytext=(10, 4), textcoords="offset points", color=GREEN)
    if study.supports and (limit := math.log(study.supports)) < 0.8 * top:
        ax.axhline(
            limit,
            color=BLUE,
            linestyle=":",
            label=f"log {study.supports:,} = {limit:.1f}, the estimate's cap",
        )
    ax.set_xscale("log")
    ax.set_ylim(0, top)
    ax.set_title("The true capacity: every support counted")
    ax.legend(loc="upper right", fontsize=8.5)


def _explanation(study: Study) -> str | None:
    last = list(study.points)[-1]
    if not study.supports or last["ceiling"] <= math.log(study.supports):
        return None
    return (
        rf"Why they differ: at $d = {power_of_ten(float(last['d']))}$ there are "
        rf"$10^{{{last['ceiling'] / math.log(10):.0f}}}$ supports, so a sample of "
        f"{study.supports:,} almost never holds the true one.\n"
        f"The estimate cannot rise above about log {study.supports:,} = "
        f"{math.log(study.supports):.1f} nats, and its shape is that of its bias: "
        f"it gives {last['capacity']:.1f} nats where the truth is {last['true_capacity']:.1f}."
    )


def draw_study(study: Study) -> Figure:
    figure = new_figure(11.5, 5.2)
    left, right = figure.subplots(1, 2)
    _draw_estimate(left, study)
    _draw_truth(right, study)
    for ax in (left, right):
        ax.set(xlabel="dimension d", ylabel="generalization capacity (nats)")
        ax.grid(alpha=0.25)
    number = {"figure1": "Figure 1. ", "figure2": "Figure 2. "}.get(study.name, "")
    details = ", ".join(filter(None, [f"k = {study.k}", f"n = {study.n}", literal(study.label)]))
    figure.suptitle(f"{number}Generalization capacity at noise level σ = {study.sigma:g} ({details})")
    if explanation := _explanation(study):
        figure.supxlabel(explanation, fontsize=10)
    return figure


def save_study(study: Study, folder: Path) -> list[Path]:
    study.true_curve.to_csv(path := folder / f"{study.name}_true.csv")
    return [*save_figure_and_table(draw_study(study), study.points, folder, study.name), path]
