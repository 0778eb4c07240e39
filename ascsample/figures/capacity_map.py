"""A map of the true capacity over d and σ."""

from pathlib import Path

import numpy as np

from .._output.plotting import new_figure
from .._types import Seed
from ..experiments.sweep import sweep
from ..subsets.counting import log_binomial
from .saving import save_figure_and_table

_K, _N = 4, 100


def save_capacity_map(
    folder: Path, rng: Seed, workers: int, *, shape: tuple[int, int] = (40, 25)
) -> list[Path]:
    """`shape` counts the values of d and of σ."""
    exponents = np.linspace(1, 40, shape[0]).round()
    sigmas = np.geomspace(0.8, 8, shape[1]).round(3)
    dims = [10 ** int(exponent) for exponent in exponents]
    table = sweep(dims, _K, sigmas, _N, tol=0.02, rng=rng, workers=workers)
    capacity = table["value"].reshape(len(dims), sigmas.size).T
    share = np.minimum(capacity / [log_binomial(d, _K) for d in dims], 1.0)
    figure = new_figure(11.5, 4.6)
    panels = (
        (capacity, "capacity (nats)", 14),
        (share, r"share of $\log C(d,k)$", np.linspace(0, 1, 11)),
    )
    for ax, (values, label, levels) in zip(figure.subplots(1, 2), panels, strict=True):
        figure.colorbar(ax.contourf(exponents, sigmas, values, levels=levels), label=label)
        log_ratio = np.linspace(1, 40, 200) * np.log(10) - np.log(_K)
        for factor, style, name in (
            (2, "-", r"$d = k\,e^{n/2\sigma^2}$: the peak"),
            (1, "--", r"$d = k\,e^{n/\sigma^2}$: little is left"),
        ):
            ax.plot(
                np.linspace(1, 40, 200), np.sqrt(_N / factor / log_ratio), style, color="tomato", label=name
            )
        ax.set(yscale="log", ylim=(sigmas[0], sigmas[-1]), xlabel=r"$\log_{10} d$", ylabel="noise level σ")
        ax.set_yticks([1, 2, 3, 5, 8], ["1", "2", "3", "5", "8"])
        ax.minorticks_off()
        ax.legend()
    figure.suptitle(
        f"True generalization capacity (k = {_K}, n = {_N}; standard errors of at most 0.02 nats)"
    )
    return save_figure_and_table(figure, table, folder, "capacity_map")
