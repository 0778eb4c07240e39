"""Draw the scores of pairs of data sets, for any noise and cost, and sum over their supports exactly."""

import numpy as np
from numpy.random import Generator

from .. import _checks
from .._kernels.random import child_generator
from .._montecarlo.averaging import IndependentSampler
from .._montecarlo.threads import spans
from .._types import Floats
from ..subsets.pairs import pair_information
from .model import Model
from .scipy_noise import ROWS_PER_PIECE

MAX_ROW_ENTRIES = 10**9
SLOPE_COST = 3  # df/dβ takes about three times the work of f
_STREAM_ENTRIES = 2**12  # scores for each generator, so that making one costs little beside them
_SCORE_WORK = 60.0  # nanoseconds to draw a statistic or an entry
_QUARTILE_DRAWS = 200  # enough for a spread within a tenth, and β matters only to a factor of two
_NORMAL_QUARTILE_RANGE = 1.349
_CERTAIN = 1e4  # nats of evidence that stand for the infinity of an entry outside the noise's support


def rows_obstacle(model: Model) -> str | None:
    if model.n * model.d <= MAX_ROW_ENTRIES:
        return None
    return (
        f"needs every row of the data, so n·d must be at most {MAX_ROW_ENTRIES:.0e}, "
        f"got {_checks.exact(model.n * model.d)}"
    )


def needs_rows(model: Model) -> bool:
    return model.is_ceiling or (model.location == "mean" and not model.noise.has_direct_means)


def cost_scores(model: Model, rng: Generator, sets: int) -> Floats:
    """Rows 2i and 2i + 1 are a pair."""
    units = model.unit_statistics(rng, sets * model.d).reshape(sets, model.d)
    return model.scores(model.centres(units, model.draw_effects(rng, sets // 2).repeat(2, axis=0)))


def likelihood_scores(model: Model, rng: Generator, sets: int) -> Floats:
    """Draw each column's log-likelihood ratio of μ_j = 1 against μ_j = 0."""
    step = np.where(np.arange(model.d) < model.k, 1.0, -1.0) / model.sigma
    gains = np.zeros((sets, model.d))
    for first, last in spans(0, model.n, 1 + ROWS_PER_PIECE // gains.size):
        noise = model.noise.draw(rng, (last - first) * gains.size).reshape(-1, *gains.shape)
        with np.errstate(all="ignore"):
            evidence = model.noise.log_density(noise) - model.noise.log_density(noise + step)
        gains += np.clip(evidence, -_CERTAIN, _CERTAIN).sum(axis=0)
    return np.asarray(gains * np.sign(step))


def exact_sum_work(model: Model, evaluations: int) -> float:
    """Roughly the nanoseconds that one vector of scores takes, with `evaluations` values of log Z."""
    return 500 + 3.0 * model.d + evaluations * (100 + model.d * min(1 + model.assumed_k / 5, 10))


def work_per_pair(model: Model, evaluations: int) -> float:
    """The same for a pair, which has three partition functions."""
    return _SCORE_WORK * model.d * (model.n if needs_rows(model) else 2) + exact_sum_work(
        model, 3 * evaluations
    )


def pairs_sampler(model: Model, betas: Floats, slope: bool, key: np.uint64) -> IndependentSampler:
    """Pairs come in groups that share a generator, so a pair depends on the key and its number alone."""
    source = likelihood_scores if model.is_ceiling else cost_scores
    group = max(1, _STREAM_ENTRIES // (model.d * (1 + model.n // 8 if needs_rows(model) else 1)))

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        groups = range(first // group, (last - 1) // group + 1)
        scores = np.concatenate([source(model, child_generator(key, number), 2 * group) for number in groups])
        pairs = scores.reshape(-1, 2, model.d)[first % group :][: last - first]
        return pair_information(pairs[:, 0], pairs[:, 1], model.assumed_k, betas, slope), np.zeros(
            last - first
        )

    evaluations = betas.size * (SLOPE_COST if slope else 1)
    return IndependentSampler(draw, betas.size, work_per_pair(model, evaluations))


def statistic_spread(model: Model) -> float:
    """Return the standard deviation of a normal law with the quartiles of a few draws of the statistic."""
    size = max(10, min(_QUARTILE_DRAWS, 10**7 // model.n)) if needs_rows(model) else _QUARTILE_DRAWS
    lower, upper = np.quantile(model.unit_statistics(np.random.default_rng(0), size), [0.25, 0.75])
    return float(model.sigma * (upper - lower) / _NORMAL_QUARTILE_RANGE) or model.spread
