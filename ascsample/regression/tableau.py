"""Ridge regression on a support that gains and loses features, by the sweep operator (Goodnight 1979).

The tableau is the matrix of products among a pool of columns and the target, swept on the support. Only the
rows of the support and of the target are kept, and the diagonal blocks. They tell how well each feature of
the pool would do if it joined, and one change of the support updates them in time (support × pool).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._core.jit import inner_kernel, kernel
from .._core.types import Floats, Ints
from .._core.vector import add_multiple, dot, exp, total
from .matrix import Matrix, load, products, squares
from .noise import NoisePrecision, apply_precision

_SPARE_PRODUCTS = 64  # rows of products that are remembered beyond those of the largest support
_ROUNDING = 1e-15


class Pool(NamedTuple):
    """The features that may be in the support during one round. Those with a single column come first."""

    features: Ints
    columns: Ints  # of the matrix: the fixed ones, then those of the features
    first: Ints  # feature i has the places from first[i] up to first[i + 1] in `columns`
    singles: int
    boost: Floats  # the factor on each feature's odds that makes up for its chance of being in the pool


class Tableau(NamedTuple):
    """Its columns are the places of the pool, and then the target. Row 0 is the target's."""

    rows: Floats
    place_of: Ints  # for each row
    row_of: Ints  # for each place that has a row
    diagonal: Floats
    blocks: Floats  # the diagonal block of each category, one after another
    ridge: Floats  # for each place
    products: Floats  # rows as they are before any sweep, each computed when first needed
    product_of: Ints  # for each place, or −1
    counts: Ints  # how many of `rows` and of `products` are in use
    matrix: Matrix
    precision: NoisePrecision
    latent: Floats
    pool: Pool
    vector: Floats  # room for a column of the matrix
    square: Floats  # room for a block


@inner_kernel
def _copy(target: Floats, source: Floats) -> None:
    for i in range(target.size):
        target[i] = source[i]


@inner_kernel
def _fill_products(tableau: Tableau, place: int, start: int, stop: int, out: Floats) -> None:
    """Multiply one column of the pool with a stretch of them, under the precision and with the ridge."""
    load(tableau.matrix, tableau.pool.columns[place], tableau.vector)
    apply_precision(tableau.precision, tableau.vector)
    products(tableau.matrix, tableau.pool.columns[start:stop], tableau.vector, out)
    out[place - start] += tableau.ridge[place]


@inner_kernel
def _append_row(tableau: Tableau, place: int, swept: int) -> None:
    """Give a column its row. The rows from 1 up to `swept` are those of the support."""
    size = tableau.pool.columns.size
    if tableau.product_of[place] < 0:
        if tableau.counts[1] == len(tableau.products):
            tableau.product_of[:] = -1
            tableau.counts[1] = 0
        tableau.product_of[place] = tableau.counts[1]
        tableau.counts[1] += 1
        _fill_products(tableau, place, 0, size, tableau.products[tableau.product_of[place]])
    plain = tableau.products[tableau.product_of[place]]
    new = tableau.counts[0]
    row = tableau.rows[new]
    _copy(row, plain)
    for other in range(1, swept):
        add_multiple(row, -plain[tableau.place_of[other]], tableau.rows[other])
    for other in range(swept):
        row[tableau.place_of[other]] = tableau.rows[other, place]
    tableau.place_of[new] = place
    tableau.row_of[place] = new
    tableau.counts[0] += 1


@inner_kernel
def _sweep(tableau: Tableau, place: int, sign: float) -> None:
    """Sweep a column into the support if the sign is 1, and out of it if the sign is −1."""
    own = tableau.row_of[place]
    row = tableau.rows[own]
    pivot = max(row[place], tableau.ridge[place]) if sign > 0 else row[place]
    inverse = 1.0 / pivot
    for other in range(tableau.counts[0]):
        if other != own:
            factor = row[tableau.place_of[other]] * inverse
            add_multiple(tableau.rows[other], -factor, row)
            tableau.rows[other, place] = sign * factor
    diagonal = tableau.diagonal
    for i in range(diagonal.size):
        diagonal[i] -= inverse * row[i] * row[i]
    first = tableau.pool.first
    entry = 0
    for feature in range(tableau.pool.singles, first.size - 1):
        part = row[first[feature] : first[feature + 1]]
        for value in part:
            add_multiple(tableau.blocks[entry : entry + part.size], -inverse * value, part)
            entry += part.size
    for i in range(row.size):
        row[i] *= sign * inverse
    row[place] = -inverse


@inner_kernel
def include(tableau: Tableau, start: int, stop: int) -> None:
    """Add the columns at these places to the support."""
    swept = tableau.counts[0]
    for place in range(start, stop):
        _append_row(tableau, place, swept)
    for place in range(start, stop):
        _sweep(tableau, place, 1.0)


@inner_kernel
def exclude(tableau: Tableau, feature: int) -> None:
    """Take a feature of the pool out of the support."""
    first = tableau.pool.first
    start, stop = first[feature], first[feature + 1]
    for place in range(start, stop):
        _sweep(tableau, place, -1.0)
    entry = 0
    for earlier in range(tableau.pool.singles, feature):
        entry += (first[earlier + 1] - first[earlier]) ** 2
    for place in range(start, stop):
        own = tableau.row_of[place]
        if feature < tableau.pool.singles:
            tableau.diagonal[place] = tableau.rows[own, place]
        else:
            _copy(tableau.blocks[entry : entry + stop - start], tableau.rows[own, start:stop])
            entry += stop - start
        last = tableau.counts[0] - 1
        _copy(tableau.rows[own], tableau.rows[last])
        tableau.place_of[own] = tableau.place_of[last]
        tableau.row_of[tableau.place_of[own]] = own
        tableau.counts[0] = last


@kernel
def make_tableau(
    matrix: Matrix,
    pool: Pool,
    precision: NoisePrecision,
    latent: Floats,
    ridges: tuple[float, float],
    slots: int,
) -> Tableau:
    """Start with an empty support, which may grow to `slots` features.

    `ridges` has the prior precision of the fixed columns, and that of the others.
    """
    size = pool.columns.size
    fixed = pool.first[0]
    widest = 1
    block_entries = 0
    for feature in range(pool.singles, pool.features.size):
        width = pool.first[feature + 1] - pool.first[feature]
        widest = max(widest, width)
        block_entries += width * width
    most_rows = 1 + min(size, fixed + slots * widest, slots + size - pool.singles)
    ridge = np.full(size, ridges[1])
    ridge[:fixed] = ridges[0]
    tableau = Tableau(
        np.empty((most_rows, size + 1)),
        np.full(most_rows, size),
        np.empty(size, np.int64),
        np.empty(fixed + pool.singles),
        np.empty(block_entries),
        ridge,
        np.empty((most_rows + _SPARE_PRODUCTS, size + 1)),
        np.full(size, -1),
        np.zeros(2, np.int64),
        matrix,
        precision,
        latent,
        pool,
        np.empty(latent.size),
        np.empty((widest + 1) ** 2),
    )
    _copy(tableau.vector, latent)
    apply_precision(precision, tableau.vector)
    products(matrix, pool.columns, tableau.vector, tableau.rows[0])
    tableau.rows[0, size] = dot(tableau.vector, latent)
    tableau.counts[0] = 1

    diagonal = tableau.diagonal
    if precision.groups.size:
        for place in range(diagonal.size):
            _fill_products(tableau, place, place, place + 1, diagonal[place:])
    else:
        squares(matrix, pool.columns[: diagonal.size], precision.weights, diagonal)
        add_multiple(diagonal, 1.0, ridge)
    entry = 0
    for feature in range(pool.singles, pool.features.size):
        start, stop = pool.first[feature], pool.first[feature + 1]
        for place in range(start, stop):
            _fill_products(tableau, place, start, stop, tableau.blocks[entry:])
            entry += stop - start
    return tableau


@inner_kernel
def residual_squares(tableau: Tableau) -> float:
    """Return the residual sum of squares of the support, with its ridge penalty."""
    return max(float(tableau.rows[0, tableau.pool.columns.size]), _ROUNDING)


@inner_kernel
def _cholesky(square: Floats, size: int, least_pivot: float) -> None:
    """Overwrite the lower triangle of a flat square with its Cholesky factor."""
    for i in range(size):
        row = square[i * size : i * size + i + 1]
        for j in range(i):
            row[j] = (row[j] - dot(row[:j], square[j * size : j * size + j])) / square[j * size + j]
        row[i] = math.sqrt(max(row[i] - dot(row[:i], row[:i]), least_pivot, _ROUNDING * row[i]))


@inner_kernel
def _category_evidence(tableau: Tableau, start: int, stop: int, entry: int, variance: float) -> float:
    """Return the log Bayes factor for adding the category at these places."""
    size = stop - start
    factor = tableau.square[: size * size]
    solved = tableau.square[size * size :]
    _copy(factor, tableau.blocks[entry:])
    _cholesky(factor, size, tableau.ridge[start])
    evidence = 0.0
    for i in range(size):
        pivot = factor[i * size + i]
        solved[i] = (tableau.rows[0, start + i] - dot(factor[i * size : i * size + i], solved[:i])) / pivot
        evidence += 0.5 * (solved[i] ** 2 / variance - math.log(pivot**2 / tableau.ridge[start]))
    return evidence


@inner_kernel
def fill_odds(
    scores: Floats, information: Floats, boost: Floats, ridge: float, variance: float, odds: Floats
) -> float:
    """Set `odds` to boost times the Bayes factor, over a common factor whose log is returned.

    The first features are single columns, with these `scores` and this `information`. For any others,
    `odds` comes with the log Bayes factor. A boost of 0 marks a feature that is in the support.
    """
    scale = 0.5 / variance
    for i in range(scores.size):
        odds[i] = scale * scores[i] ** 2 / max(information[i], ridge) if boost[i] > 0.0 else 0.0
    # Floats that are not negative rank as their bits do, and a maximum of integers runs in vector lanes.
    top_bits = 0
    for i in range(odds.size):
        top_bits = max(top_bits, np.float64(odds[i]).view(np.int64))  # type: ignore[assignment]
    top = float(np.int64(top_bits).view(np.float64))
    for i in range(odds.size):
        odds[i] = boost[i] * exp(odds[i] - top)
    for i in range(scores.size):
        odds[i] *= math.sqrt(ridge / max(information[i], ridge))
    return top


@inner_kernel
def joining_odds(tableau: Tableau, boost: Floats, variance: float, odds: Floats) -> tuple[float, float]:
    """Fill in the odds that each feature joins. Return their sum, and the log of their common factor."""
    first, singles = tableau.pool.first, tableau.pool.singles
    entry = 0
    for feature in range(singles, odds.size):
        start, stop = first[feature], first[feature + 1]
        odds[feature] = _category_evidence(tableau, start, stop, entry, variance) if boost[feature] else 0.0
        entry += (stop - start) ** 2
    start, stop = first[0], first[singles]
    scores = tableau.rows[0, start:stop]
    top = fill_odds(scores, tableau.diagonal[start:stop], boost, tableau.ridge[-1], variance, odds)
    return total(odds), top


@kernel
def draw_coefficients(tableau: Tableau, sigma: float, rng: Generator) -> Floats:
    """Draw the support's coefficients from their posterior. Return one for each place, 0 outside it."""
    size = tableau.counts[0] - 1
    places = tableau.place_of[1:]
    covariance = np.empty(size * size)
    normals = np.empty(size)
    for i in range(size):
        normals[i] = rng.standard_normal()
        for j in range(i + 1):
            covariance[i * size + j] = -tableau.rows[i + 1, places[j]]
    _cholesky(covariance, size, 0.0)
    coefficients = np.zeros(tableau.pool.columns.size)
    for i in range(size):
        deviation = sigma * dot(covariance[i * size : i * size + i + 1], normals)
        coefficients[places[i]] = tableau.rows[0, places[i]] + deviation
    return coefficients
