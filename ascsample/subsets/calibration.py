"""Find the log weights that give prescribed inclusion probabilities."""

import numpy as np

from .._types import Floats
from .exact import fill_inclusion
from .split import empty_split, fill_split

# So far above the free log weights that leaving has probability exactly 0 in double precision.
_CERTAIN = 1000.0
_TOLERANCE = 1e-12
_MAX_STEPS = 200
_HISTORY = 5


def _logit(probabilities: Floats) -> Floats:
    return np.log(probabilities) - np.log1p(-probabilities)


def _inclusion_logits(log_weights: Floats, k: int) -> Floats:
    """Return logit π, accurate at both ends of the unit interval."""
    split = empty_split(log_weights.size, k)
    fill_split(log_weights, split)
    included, leaves = np.empty(log_weights.size), np.empty(k)
    fill_inclusion(split, 1.0, included, leaves)
    excluded = 1.0 - included
    excluded[split.members] = leaves
    tiny = np.finfo(float).tiny
    return np.log(np.maximum(included, tiny)) - np.log(np.maximum(excluded, tiny))


def _balanced_logits(probabilities: Floats, k: int) -> Floats:
    """Return the logits, all shifted alike so that the probabilities sum to k despite their rounding."""
    logits = _logit(probabilities)
    top = np.zeros(logits.size, bool)
    top[np.argpartition(logits, -k)[-k:]] = True
    for _ in range(_MAX_STEPS):
        log_flip = -np.logaddexp(0.0, np.where(top, logits, -logits))
        sides = [np.exp(side - side.max()) for side in (log_flip[top], log_flip[~top])]
        imbalance = log_flip[top].max() - log_flip[~top].max() + np.log(sides[0].sum() / sides[1].sum())
        if abs(imbalance) < 0.1 * _TOLERANCE:
            break
        slopes = (
            np.average(-np.expm1(log_flip[side]), weights=flips)
            for side, flips in zip((top, ~top), sides, strict=True)
        )
        logits += imbalance / sum(slopes)
    return logits


def _solve(probabilities: Floats, k: int) -> Floats:
    """Iterate θ += logit(target) − logit(π(θ)) with Anderson mixing.

    The iteration's matrix has eigenvalues between 1 and 2, apart from the common shift of θ. They
    are near 1 for a large problem; for a small one the plain iteration would oscillate.
    """
    target = _balanced_logits(probabilities, k)
    log_weights = target.copy()
    images: list[Floats] = []
    residuals: list[Floats] = []
    for _ in range(_MAX_STEPS):
        residual = target - _inclusion_logits(log_weights, k)
        residual -= residual.mean()
        # Rounding error grows with the logits and, slowly, with their number.
        if np.abs(residual).max() < _TOLERANCE * max(1.0, np.abs(target).max(), target.size / 1e3):
            return log_weights
        images = [*images[-_HISTORY:], log_weights + residual]
        residuals = [*residuals[-_HISTORY:], residual]
        changes = np.diff(residuals, axis=0)
        mix = np.linalg.lstsq(changes.T, residual, rcond=1e-10)[0]
        log_weights = images[-1] - mix @ np.diff(images, axis=0)
    raise RuntimeError(f"the inclusion probabilities were not matched in {_MAX_STEPS} steps")


def calibrated_log_weights(probabilities: Floats, k: int) -> Floats:
    """Return log weights of the k-subset law with these inclusion probabilities, which sum to k."""
    log_weights = np.where(probabilities == 1.0, _CERTAIN, -np.inf)
    free = (probabilities > 0.0) & (probabilities < 1.0)
    places = k - np.count_nonzero(probabilities == 1.0)
    if places == np.count_nonzero(free):  # they differ from 1 by rounding alone
        log_weights[free] = _CERTAIN
    elif places > 0:
        # Below this a probability cannot be told from 0 by the exact methods, and needs no correction.
        solved = _solve(np.maximum(probabilities[free], 1e-280), int(places))
        log_weights[free] = solved + np.minimum(np.log(probabilities[free]) - np.log(1e-280), 0.0)
    return log_weights
