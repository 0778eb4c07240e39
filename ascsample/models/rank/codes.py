"""How well two views of a held-out row agree on its coordinates along k singular vectors."""

import numpy as np

from ..._types import Floats

_EDGE = 1e-9


def column_half_codes(first_part: Floats, second_part: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """Turn the projections of two column halves into two estimates of one code, with white noise.

    `overlap` is V_AᵀV_A, the share of each vector that lies in the first half.
    """
    shares, rotation = np.linalg.eigh(overlap)
    shares = shares.clip(_EDGE, 1 - _EDGE)
    balance = np.sqrt((1 - shares) / shares)
    return first_part @ rotation * balance, second_part @ rotation / balance


def _surprise(codes: Floats, others: Floats, temperatures: Floats) -> Floats:
    """Return log det(I + C/t) + aᵀ(C + tI)⁻¹a, where C holds the second moments of the other view."""
    variances, axes = np.linalg.eigh(others.T @ others / len(others))
    spread = variances.clip(0) + temperatures[:, None]
    return np.asarray(
        np.log(spread / temperatures[:, None]).sum(axis=1, keepdims=True)
        + (1 / spread) @ ((codes @ axes) ** 2).T
    )


def code_scores(first: Floats, second: Floats, temperatures: Floats) -> Floats:
    """Return each row's log overlap, less that with a random other row; shape (temperatures, rows)."""
    distance = ((first - second) ** 2).sum(axis=1) / (2 * temperatures[:, None])
    return np.asarray(
        0.25 * (_surprise(first, second, temperatures) + _surprise(second, first, temperatures)) - distance
    )
