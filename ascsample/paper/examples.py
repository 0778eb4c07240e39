"""The pictures of the README and the tutorials, from generated tables and scikit-learn's own."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from sklearn.datasets import load_digits, load_wine

from .._core.plotting import RED, new_figure, own_style, save_figure
from .._core.random import root_key
from .._core.results import Table
from ..centroid.recovery import USUAL_FDR
from ..features.marginal import DEFAULT_SCORE
from ..features.pilot import agreement_of, discoveries_among, forecast
from ..features.plots import FORECAST_SIZE, SELECTOR_SIZE, draw_forecast, draw_selector
from ..features.scoring import Scoring, make_score
from ..features.selector import CapacitySelector
from ..regression.estimators import SparseRegressor
from ..regression.plots import INCLUSION_SIZE
from ..tables.columns import checked_features
from ..tables.design import make_design

_PILOT_ROWS, _TOP = 112, 50
_DRAWS, _SPLITS = 10, 4  # sets of rows for each size, and ways to part each into two studies


def _shown(X: Any, y: Any, size: int, rng: np.random.Generator) -> tuple[int, float, float]:
    """Return the mean agreement of disjoint studies of that size, and their median discoveries."""
    agreements, discoveries = [], []
    for _ in range(_DRAWS):
        rows, key = rng.permutation(y.size)[: 2 * size], root_key(rng)
        features = checked_features(X[rows], has_target=True)
        design = make_design(features.shape, y[rows], None, "auto")
        score = make_score(DEFAULT_SCORE, features, design, key)
        halves = Scoring(score, design, key, 1, int).halves(_SPLITS, design.outcome)
        agreements.append(agreement_of(halves, _TOP, rng))
        discoveries.append(discoveries_among(halves, USUAL_FDR))
    return size, float(np.mean(agreements)), float(np.median(discoveries))


@own_style()
def save_digits_forecast(folder: Path, seed: int, workers: int) -> list[Path]:
    """Draw a forecast from a sixteenth of the digits, beside what larger parts of that table show."""
    pixels, digits = load_digits(return_X_y=True)
    first, second = np.triu_indices(pixels.shape[1])
    X, y = pixels[:, first] * pixels[:, second], digits % 2
    rng = np.random.default_rng(seed)
    pilot = rng.permutation(y.size)[:_PILOT_ROWS]
    result = forecast(X[pilot], y[pilot], top=_TOP, rng=seed, workers=workers)
    rows = tuple(_shown(X, y, growth * _PILOT_ROWS, rng) for growth in (1, 2, 4, 8))
    shown = Table(("n", "agreement", "discoveries"), rows)
    figure = draw_forecast(result, new_figure(*FORECAST_SIZE))
    for ax, name in zip(figure.axes, shown.columns[1:], strict=True):
        ax.plot(shown["n"], shown[name], "D", color=RED, label="what the full table then showed")
    figure.axes[0].legend(loc="lower right")
    save_figure(figure, path := folder / "digits_forecast.png")
    return [path]


@own_style()
def save_wine_selection(folder: Path, seed: int, workers: int) -> list[Path]:
    """Draw wine's 13 columns, found among 500 of noise."""
    wine, cultivar = load_wine(return_X_y=True, as_frame=True)
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(wine), 500))).add_prefix("noise_")
    selector = CapacitySelector(random_state=seed, n_jobs=workers).fit(
        pd.concat([wine, noise], axis=1), cultivar
    )
    save_figure(draw_selector(selector, new_figure(*SELECTOR_SIZE)), path := folder / "wine_selection.png")
    return [path]


@own_style()
def save_credible_sets(folder: Path, seed: int, workers: int) -> list[Path]:
    """Draw the sets around the three wavelengths that make a target from smooth spectra."""
    rng = np.random.default_rng(seed)
    spectra = gaussian_filter1d(rng.normal(size=(80, 400)), 8, mode="wrap")
    X = pd.DataFrame(spectra, columns=range(900, 1700, 2)).add_prefix("nm")
    y = 3 * X["nm1000"] - 2 * X["nm1206"] + X["nm1500"] + 0.15 * rng.normal(size=80)
    model = SparseRegressor(random_state=seed, n_jobs=workers).fit(X, y)
    model.plot((figure := new_figure(*INCLUSION_SIZE)).subplots())
    save_figure(figure, path := folder / "credible_sets.png")
    return [path]
