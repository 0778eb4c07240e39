"""The talk's three experiments with Gaussian mixtures."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from .._plotting import BLUE, GREEN, GREY, RED, new_figure, save_figure_and_table
from .._random import child_generator, root_key
from .._table import Table
from .._types import Floats, Seed
from ..models.clusters.mixture import mixture_capacity
from ..models.tables import standard_error

_COLOURS = (BLUE, GREEN, RED)
_CURVE_COLUMNS = (
    "clusters",
    "beta",
    "information",
    "stderr",
    "generalization_error",
    "generalization_stderr",
)
PHASE_COLUMNS = ("d", "temperature", "separation", "overlap", "cosine", "information")


def two_sources(rng: Generator, n: int, d: int, separation: float) -> Floats:
    """Measure n objects twice. Each is one of two unit Gaussians, `separation` apart along axis 0."""
    tables = rng.standard_normal((2, n, d))
    tables[..., 0] += separation * (np.arange(n) % 2 - 0.5)
    return tables


def _mean_curve(pairs: list[Floats], k: int, options: dict[str, Any]) -> Floats:
    """Return the rows of `_CURVE_COLUMNS` after the first, as means over the pairs."""
    curves = (mixture_capacity(pair[0], pair[1], k, **options) for pair in pairs)
    runs = np.array(
        [[c.beta, c.value, c.stderr, c.generalization_error, c.generalization_stderr] for c in curves]
    )
    means = runs.mean(axis=0)
    if len(pairs) > 1:
        means[[2, 4]] = standard_error(np.moveaxis(runs[:, [1, 3]], 0, -1))
    return np.asarray(means)


def _save_curves(folder: Path, name: str, title: str, pairs: list[Floats], **options: Any) -> list[Path]:
    figure, rows = new_figure(13, 4.3), []
    scatter, errors, information = figure.subplots(1, 3)
    for source, colour in enumerate((BLUE, RED)):
        scatter.plot(*pairs[0][0, source::2, :2][:1000].T, ".", ms=3, alpha=0.5, color=colour)
    scatter.set(xlabel="first coordinate", ylabel="second coordinate", title="The two sources")
    for k, colour in zip((2, 3, 4), _COLOURS, strict=True):
        beta, value, stderr, error, _ = curve = _mean_curve(pairs, k, options)
        best = value.argmax()
        label = f"{k} clusters: {value[best]:.3f} ± {stderr[best]:.3f} at β = {beta[best]:.2g}"
        information.plot(beta, value, color=colour, label=label)
        information.fill_between(
            beta, value - 2 * stderr, value + 2 * stderr, color=colour, alpha=0.15, linewidth=0
        )
        errors.plot(beta, error, color=colour, label=f"{k} clusters")
        errors.axvline(beta[best], color=colour, linestyle=":")
        rows += [(k, *row) for row in curve.T.tolist()]
    highest = max(row[2] for row in rows)
    errors.set(ylabel="cost on the second table", title="Generalization error (dotted: capacity's β)")
    information.set(
        ylabel="information (nats an object)",
        title="Information and capacity",
        ylim=(-0.3 * highest, 1.55 * highest),
    )
    for ax in (errors, information):
        ax.set_xlabel("inverse temperature β")
        ax.legend(fontsize=9)
    figure.suptitle(title)
    return save_figure_and_table(figure, Table(_CURVE_COLUMNS, tuple(rows)), folder, name)


def save_mixture_2d(folder: Path, rng: Seed, workers: int) -> list[Path]:
    generator = child_generator(root_key(rng))
    title = "Annealed mixtures of two Gaussian sources (n = 10,000, d = 2, Δμ = 2)"
    options = {"betas": np.arange(4, 49) / 40, "rng": generator, "workers": workers}
    return _save_curves(folder, "mixture_2d", title, [two_sources(generator, 10_000, 2, 2.0)], **options)


def save_gibbs_clusters(folder: Path, rng: Seed, workers: int) -> list[Path]:
    generator = child_generator(root_key(rng))
    title = "Gibbs sampling with up to four clusters (two sources, n = 500, d = 100, Δμ = 4; 10 pairs)"
    options = {"method": "gibbs", "betas": np.arange(1, 31) / 25, "rng": generator, "workers": workers}
    return _save_curves(
        folder, "gibbs_clusters", title, [two_sources(generator, 500, 100, 4.0) for _ in range(10)], **options
    )


def critical_temperature(n: int, d: int, separation: float) -> float:
    """Return twice the top eigenvalue that the spiked covariance model predicts."""
    ratio, spike = n / d, separation**2 / 4
    return 2 * (1 + spike) * (1 + 1 / (ratio * spike)) if ratio * spike**2 > 1 else 2 * (1 + ratio**-0.5) ** 2


def phase_measures(tables: Floats, temperatures: Floats, rng: Generator, workers: int) -> Floats:
    """Return the centres' distance, its part along the true axis, their cosine, and the information."""
    curve = mixture_capacity(tables[0], tables[1], 2, betas=1 / temperatures, rng=rng, workers=workers)
    difference = curve.centres[:, 0] - curve.centres[:, 1]
    distance, overlap = np.linalg.norm(difference, axis=1), np.abs(difference[:, 0])
    cosine = np.where(
        distance > 0.1, overlap / np.maximum(distance, 0.1), 0.0
    )  # unsplit centres have no direction
    return np.array([distance, overlap, cosine, curve.value])


def save_phase_diagram(folder: Path, rng: Seed, workers: int) -> list[Path]:
    n, separation, repeats = 500, 2.5, 5
    generator, relative = child_generator(root_key(rng)), np.geomspace(1.3, 0.2, 24)
    figure, rows = new_figure(12, 8), []
    (phases, splits), (overlaps, informations) = figure.subplots(2, 2)
    dims = np.geomspace(50, 6000, 200)
    border, threshold = (
        np.array([critical_temperature(n, round(d), separation) for d in dims]),
        n * separation**4 / 16,
    )
    phases.plot(dims, border, color="black", label="predicted split")
    phases.fill_between(dims, 0.5, border, where=dims <= threshold, color=GREEN, alpha=0.12)
    phases.fill_between(dims, 0.5, border, where=dims >= threshold / 1.02, color=RED, alpha=0.12)
    for text, place in (("unsplit", (150, 22)), ("ordered", (220, 2.5)), ("random\nsplit", (1500, 2.5))):
        phases.text(*place, text, fontsize=12)
    for d, colour in zip((100, 500, 3000), _COLOURS, strict=True):
        critical = critical_temperature(n, d, separation)
        temperatures = relative * critical
        runs = np.stack(
            [
                phase_measures(two_sources(generator, n, d, separation), temperatures, generator, workers)
                for _ in range(repeats)
            ],
            axis=-1,
        )
        means, errors = runs.mean(axis=-1), standard_error(runs)
        is_split = means[0] > 0.5
        phases.scatter(
            [d] * relative.size, temperatures, 14, np.where(is_split, colour, "white"), edgecolors=colour
        )
        for ax, row in ((splits, 0), (overlaps, 1), (informations, 3)):
            ax.errorbar(temperatures, means[row], 2 * errors[row], fmt=".-", color=colour, label=f"d = {d}")
            ax.axvline(critical, color=colour, linestyle=":")
        overlaps.plot(temperatures, means[2], "--", color=colour)
        rows += [(d, *row) for row in np.column_stack([temperatures, *means, *errors]).tolist()]
    phases.set(
        xscale="log",
        yscale="log",
        ylim=(1, 45),
        xlabel="dimension d",
        ylabel="temperature 1/β",
        title="Phases (filled: measured as split)",
    )
    splits.set(ylabel="distance of the two centres", title="Separation (dotted: predicted split)")
    overlaps.set(ylabel="overlap r with the true axis", title="Overlap (dashed: cosine)")
    informations.set(
        ylabel="information (nats an object)",
        title="Information; its peak is the capacity",
        ylim=(-0.1, 0.32),
    )
    informations.axhline(0, color=GREY, linewidth=0.5)
    for ax in (splits, overlaps, informations):
        ax.set(xscale="log", xlabel="temperature 1/β")
        ax.legend()
    figure.suptitle(
        f"Phase diagram of a mixture of two Gaussians (n = {n}, Δμ = {separation}; {repeats} pairs, bars of "
        "2 standard errors)"
    )
    columns = (*PHASE_COLUMNS, *(f"{name}_stderr" for name in PHASE_COLUMNS[2:]))
    return save_figure_and_table(figure, Table(columns, tuple(rows)), folder, "phase_diagram")
