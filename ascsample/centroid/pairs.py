"""The unbiased estimator for any noise and cost: draw both data sets' scores, and sum exactly."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .. import _checks
from .._kernels.random import child_generator
from .._montecarlo.averaging import IndependentSampler
from .._montecarlo.threads import spans
from .._types import Floats
from ..subsets.pairs import pair_information
from . import full
from .model import Model
from .noise import ROWS_PER_PIECE

MAX_ROW_ENTRIES = 10**9
_STREAM_ENTRIES = 2**12

ScoreSource = Callable[[Generator, int], Floats]  # draws the scores of that many data sets


def check_rows_fit(model: Model) -> None:
    if model.n * model.d > MAX_ROW_ENTRIES:
        raise ValueError(
            f"this needs every row of the data, so n·d must be at most {MAX_ROW_ENTRIES:.0e}, "
            f"got {_checks.short(model.n * model.d)}"
        )


def needs_rows(model: Model) -> bool:
    return model.location == "mean" and not model.noise.has_direct_means


def cost_scores(model: Model, rng: Generator, sets: int) -> Floats:
    scores = model.scores(model.centres(model.unit_statistics(rng, sets * model.d).reshape(sets, model.d)))
    if not np.all(np.abs(scores) < 1e200):
        raise ValueError(f"noise={model.noise.label} gave values too large for double precision")
    return scores


def likelihood_scores(model: Model, rng: Generator, sets: int) -> Floats:
    """Draw each column's log-likelihood ratio of μ_j = 1 against μ_j = 0."""
    step = np.where(np.arange(model.d) < model.k, 1.0, -1.0) / model.sigma
    gains = np.zeros((sets, model.d))
    for first, last in spans(0, model.n, 1 + ROWS_PER_PIECE // gains.size):
        noise = model.noise.draw(rng, (last - first) * gains.size).reshape(-1, *gains.shape)
        gains += (model.noise.log_density(noise) - model.noise.log_density(noise + step)).sum(axis=0)
    return np.asarray(gains * np.sign(step))


def work_per_pair(model: Model, evaluations: int, rows: bool) -> float:
    return 60.0 * model.d * (model.n if rows else 2) + full.work_per_draw(model.d, model.k, 3 * evaluations)


def pairs_sampler(
    model: Model, source: ScoreSource, rows: bool, betas: Floats, slope: bool, key: np.uint64
) -> IndependentSampler:
    """Pairs come in groups that share a generator, so a pair depends on the key and its number alone."""
    group = max(1, _STREAM_ENTRIES // (model.d * (1 + model.n // 8 if rows else 1)))

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        groups = range(first // group, (last - 1) // group + 1)
        scores = np.concatenate([source(child_generator(key, number), 2 * group) for number in groups])
        pairs = scores.reshape(-1, 2, model.d)[first % group :][: last - first]
        return pair_information(pairs[:, 0], pairs[:, 1], model.k, betas, slope), np.zeros(last - first)

    return IndependentSampler(draw, betas.size, work_per_pair(model, betas.size * (3 if slope else 1), rows))


def typical_beta(model: Model) -> float:
    """Return the β that would be best if the statistic were normal with the same quartiles."""
    size = 200 if not needs_rows(model) else max(10, min(200, 10**7 // model.n))
    lower, upper = np.quantile(model.unit_statistics(np.random.default_rng(0), size), [0.25, 0.75])
    spread = model.sigma * (upper - lower) / 1.349 or model.spread
    # Under L1, strong noise leaves only the sign of each statistic.
    return float(max(0.5 / spread**2, 0.4 / spread if model.loss == "l1" else 0.0))


def unseen_error(betas: Floats, typical: float, slope: bool, draws: int) -> Floats:
    """Allow for one confusion too rare to have been drawn: it costs about a nat at the typical β."""
    size = betas * np.sqrt(4 / typical)
    error = np.minimum(size**2, np.maximum(1.0, size / 8)) / draws
    return np.asarray(error / betas if slope else error)
