"""Sums of exp(−β·cost) over all supports of size k, where the cost is the residual sum of squares.

A sum has two parts. A search lists the supports of lowest cost, and their weights are added exactly.
Annealed importance sampling (Neal 2001) estimates the rest without bias: a chain starts from a uniform
support and takes Gibbs sweeps at rising β, and counts for nothing while it stands on a listed support.

All of it rests on a stack, which holds k − 1 columns as the rows of a Cholesky factorisation that is carried
on over all d columns. It gives the cost of adding each column at once. Columns are only pushed, never
downdated, so rounding errors do not pile up.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import vector
from .._core.jit import inline_kernel, inner_kernel, kernel
from .._core.random import random_below, random_unit, random_word, root_key
from .._core.threads import spans
from .._core.types import Bools, Floats, Ints
from .._core.vector import add_multiple
from ..coding.algorithms import all_subsets, log_partitions
from ..subsets.uniform import log_binomial

Words = NDArray[np.uint64]

# The data sets whose costs are added in each of the three sums of I(β).
SUMS = (np.array([0]), np.array([1]), np.array([0, 1]))

# A column with less than this share of its squares outside the span of others lies in that span.
# Rounding leaves about 1e-15, and more where the others are themselves much alike.
_COLLINEAR = 1e-11
# Costs below this share of the target's squares are rounding error. Raised to it, perfect fits tie.
_PERFECT_FIT = 1e-13
_DRAW_BLOCK = 64  # weights that a draw passes over with one vector sum
_HASH_KEY = np.uint64(0)
# Adding _ROUNDER to x leaves, in the last bits of the sum, the exponent field of the double 2^round(x).
_BIAS = 1023.0
_ROUNDER = 1.5 * 2.0**52 + _BIAS
_MANTISSA_BITS = np.uint64(52)

_MOST_GRAM_COLUMNS = 2048  # the X′X of eight blocks then take 270 MB
_LEAST_GRAM_ROWS = 12  # of a block; a row of X′X from fewer is computed as fast as it is fetched
_CACHED_ENTRIES = 2**22  # of X′X for each data set: 34 MB
_CACHED_ROWS_A_SLOT = 4  # the least; with fewer, the members of one support would often evict one another

# The search need not be thorough, since the chains estimate what it misses. These values
# were tuned against enumeration, on genotypes, spectra and gene expression.
_LISTED = 128  # supports that are added exactly
_SCOUTS = 4  # greedy descents from uniform supports
_SCOUT_SWEEPS = 2
_GREEDY_BETA = 1e15  # at which only ties are left to chance
_SEARCH_ROUNDS = 3  # of looking at all neighbours of some supports
_EXPANSIONS = 4  # supports in each round but the first
_WINDOW_SWEEPS = 8  # whose draws are averaged for each β; four leave a tenth more noise

# Work is counted and never timed, so that a seed decides the result. A unit is about a third of a
# nanosecond, which is what one column takes in one step of a push.
_DRAW_WORK = 12  # for each column: its cost, its weight and the draw
WEIGHT_WORK = 5  # of one exp(−β·cost) in a sum
_SLOT_WORK = 1000  # of a draw from however few columns
_CALL_WORK = 5e8  # Ctrl-C is seen between calls of a kernel


class Blocks(NamedTuple):
    """Rows in blocks, each less its own means. Any union of blocks is a data set."""

    sizes: Ints  # (blocks,)
    means: Floats  # (blocks, d + 1): the target comes last
    squares: Floats  # (blocks, d + 1)
    with_target: Floats  # (blocks, d)
    within: Floats  # (blocks, d, d): X′X, if `has_grams`; else (blocks, rows, d): the rows, padded with zeros
    has_grams: bool


class Products(NamedTuple):
    """Inner products of the centred columns of two data sets, each column scaled to the length 1 or 0."""

    within: Floats  # as in Blocks
    has_grams: bool
    parts: Ints  # (2, blocks of a data set): indices into `within`
    between: Floats  # (2, rows, d): rows whose X′X is what the blocks' differing means add
    scales: Floats  # (2, d)
    with_target: Floats  # (2, d): X′y
    squares: Floats  # (2,): y′y


class Stack(NamedTuple):
    """Level t describes the columns and the target less their projections on the first t `members`."""

    members: Ints  # (2, k)
    factor: Floats  # (2, k, d): the products of each column with an orthonormal basis of the members
    lengths: Floats  # (2, k, d): squared lengths of the columns
    with_target: Floats  # (2, k, d)
    squares: Floats  # (2, k): of the target
    gram: Floats  # (2, places, d): rows of X′X, with that of column j at place j % places
    held: Ints  # (2, places): the column whose row is at each place, or −1


class Best(NamedTuple):
    """The supports of lowest cost that a search has met. An empty place has an infinite cost."""

    supports: Ints  # (places, k)
    costs: Floats
    hashes: Words


class Annealed(NamedTuple):
    log_weights: Floats  # (3, chains, grid): each the logarithm of an unbiased estimate of a sum over C(d, k)
    listed: Floats  # (3, grid): the part of that which is exact, and so a lower bound
    mean_costs: Floats  # (3, schedule)
    winners: Ints  # (3, k): the best support that each sum's search or chains ended on
    lowest_costs: Floats  # (3,): of the winners
    lowest_listed: Floats  # (3,): the lowest cost in each list


def keeps_grams(block_rows: int, d: int, k: int) -> bool:
    """Say whether each block's whole X′X is worth its time and memory."""
    return k > 1 and block_rows >= _LEAST_GRAM_ROWS and d <= _MOST_GRAM_COLUMNS


def cached_rows(d: int, k: int) -> int:
    return min(d, max(_CACHED_ENTRIES // d, _CACHED_ROWS_A_SLOT * k))


def sweep_work(row_work: int, d: int, k: int) -> float:
    """Estimate the work of a sweep on one data set; `row_work` is that of one entry of X′X."""
    pushes = math.log2(k) * (k / 2 + 1)
    return k * (d * (_DRAW_WORK + pushes + row_work) + _SLOT_WORK)


def _centre(values: Floats) -> Floats:
    """Subtract the means, and return them. Going by the first row leaves a constant column at exactly 0."""
    origin = values[0].copy()
    values -= origin
    shift = values.mean(axis=0)
    values -= shift
    return np.asarray(origin + shift)


def make_blocks(
    rows_of: Callable[[int], Floats], sizes: Ints, large: int, d: int, k: int, check: Callable[[], None]
) -> Blocks:
    """`rows_of` returns a new array with a block's columns and target. After `large` come single rows."""
    has_grams = keeps_grams(int(sizes.max()), d, k)
    blocks = Blocks(
        sizes=sizes,
        means=np.empty((sizes.size, d + 1)),
        squares=np.empty((sizes.size, d + 1)),
        with_target=np.empty((sizes.size, d)),
        within=np.empty((large, d, d)) if has_grams else np.zeros((large, sizes.max(), d)),
        has_grams=has_grams,
    )
    for block in range(sizes.size):
        check()
        values = rows_of(block)
        blocks.means[block] = _centre(values)
        blocks.squares[block] = np.einsum("ij,ij->j", values, values)
        columns = values[:, :-1]
        blocks.with_target[block] = values[:, -1] @ columns
        if block < large and has_grams:
            np.matmul(columns.T, columns, out=blocks.within[block])
        elif block < large:
            blocks.within[block, : len(columns)] = columns
    return blocks


def join_blocks(blocks: Blocks, sides: Sequence[Ints]) -> Products:
    """Make a data set of each side's blocks, as Chan, Golub and LeVeque join variances: nothing cancels."""
    d = blocks.with_target.shape[1]
    between = np.zeros((2, max(map(len, sides)), d))
    squares = np.empty((2, d + 1))
    with_target = np.empty((2, d))
    for side, members in enumerate(sides):
        sizes = blocks.sizes[members]
        offsets = blocks.means[members] - blocks.means[members[0]]
        offsets -= sizes @ offsets / sizes.sum()
        offsets *= np.sqrt(sizes)[:, None]
        between[side, : members.size] = offsets[:, :-1]
        squares[side] = (blocks.squares[members] + offsets**2).sum(axis=0)
        with_target[side] = blocks.with_target[members].sum(axis=0) + offsets[:, -1] @ offsets[:, :-1]
    lengths = np.sqrt(squares[:, :-1])
    scales = np.divide(1.0, lengths, out=np.zeros((2, d)), where=lengths > 0)
    return Products(
        within=blocks.within,
        has_grams=blocks.has_grams,
        parts=np.array([members[members < len(blocks.within)] for members in sides]),
        between=between,
        scales=scales,
        with_target=with_target * scales,
        squares=squares[:, -1].copy(),
    )


def _empty_stack(products: Products, k: int) -> Stack:
    d = products.scales.shape[1]
    places = cached_rows(d, k)
    stack = Stack(
        members=np.full((2, k), -1),
        factor=np.empty((2, k, d)),
        lengths=np.empty((2, k, d)),
        with_target=np.empty((2, k, d)),
        squares=np.empty((2, k)),
        gram=np.empty((2, places, d)),
        held=np.full((2, places), -1),
    )
    stack.lengths[:, 0] = products.scales > 0
    stack.with_target[:, 0] = products.with_target
    stack.squares[:, 0] = products.squares
    return stack


@inner_kernel
def _add_rows(out: Floats, rows: Floats, column: int, scale: float) -> None:
    """Add scale · rows[:, column] @ rows, four rows at a time to spare loads and stores."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        wa, wb, wc, wd = scale * a[column], scale * b[column], scale * c[column], scale * d[column]
        for j in range(out.size):
            out[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    for i in range(whole, len(rows)):
        add_multiple(out, scale * rows[i, column], rows[i])


@inner_kernel
def _set_multiple(out: Floats, scale: float, row: Floats) -> None:
    for j in range(out.size):
        out[j] = scale * row[j]


@inner_kernel
def _multiply(out: Floats, scale: float, row: Floats) -> None:
    for j in range(out.size):
        out[j] = out[j] * scale * row[j]


@inner_kernel
def _less_multiple(out: Floats, values: Floats, scale: float, row: Floats) -> None:
    for j in range(out.size):
        out[j] = values[j] - scale * row[j]


@inner_kernel
def _less_squares(out: Floats, values: Floats, row: Floats) -> None:
    for j in range(out.size):
        out[j] = values[j] - row[j] * row[j]


@inner_kernel
def _fill_gram_row(out: Floats, products: Products, side: int, column: int) -> None:
    out[:] = 0.0
    for block in products.parts[side]:
        if products.has_grams:
            add_multiple(out, 1.0, products.within[block, column])
        else:
            _add_rows(out, products.within[block], column, 1.0)
    _add_rows(out, products.between[side], column, 1.0)
    _multiply(out, products.scales[side, column], products.scales[side])


@inner_kernel
def _push(products: Products, stack: Stack, side: int, level: int, column: int) -> None:
    """Make `column` the member at this level, and fill the next level."""
    place = column % stack.held.shape[1]
    if stack.held[side, place] != column:
        _fill_gram_row(stack.gram[side, place], products, side, column)
        stack.held[side, place] = column
    length = stack.lengths[side, level, column]
    scale = 1 / math.sqrt(length) if length > _COLLINEAR else 0.0
    row = stack.factor[side, level]
    _set_multiple(row, scale, stack.gram[side, place])
    _add_rows(row, stack.factor[side, :level], column, -scale)
    explained = scale * stack.with_target[side, level, column]
    _less_squares(stack.lengths[side, level + 1], stack.lengths[side, level], row)
    _less_multiple(stack.with_target[side, level + 1], stack.with_target[side, level], explained, row)
    stack.squares[side, level + 1] = stack.squares[side, level] - explained**2
    stack.members[side, level] = column
    stack.members[side, level + 1] = -1


@inner_kernel
def _add_costs(costs: Floats, lengths: Floats, with_target: Floats, squares: float, least: float) -> None:
    for j in range(costs.size):
        gain = with_target[j] * with_target[j] / lengths[j]
        cost = squares - (gain if lengths[j] > _COLLINEAR else 0.0)
        costs[j] += cost if cost > least else least


@kernel
def _fill_costs(costs: Floats, products: Products, stack: Stack, sides: Ints, head: Ints) -> None:
    """Set the cost of the k − 1 columns of `head` with each other column, summed over the `sides`."""
    top = head.size
    costs[:] = 0.0
    for side in sides:
        for level in range(top):
            if stack.members[side, level] != head[level]:
                _push(products, stack, side, level, head[level])
        least = _PERFECT_FIT * products.squares[side]
        _add_costs(
            costs, stack.lengths[side, top], stack.with_target[side, top], stack.squares[side, top], least
        )
    for column in head:
        costs[column] = math.inf


@inner_kernel
def _lowest(costs: Floats) -> float:
    """Positive numbers are ordered as their bits are, and a minimum of integers runs in vector lanes."""
    lowest = vector.float_to_bits(math.inf)
    for j in range(costs.size):
        lowest = min(lowest, vector.float_to_bits(costs[j]))
    return vector.bits_to_float(lowest)


@inner_kernel
def _pick(weights: Floats, left: float) -> int:
    """Return the first place at which the running sum of the weights reaches `left`, which is positive."""
    start = 0
    while start + _DRAW_BLOCK < weights.size:
        block = vector.total(weights[start : start + _DRAW_BLOCK])
        if left <= block:
            break
        left -= block
        start += _DRAW_BLOCK
    for j in range(start, weights.size):
        left -= weights[j]
        if left <= 0:
            return j
    return weights.size - 1  # rounding left a remainder


@inner_kernel
def _draw(costs: Floats, beta: float, key: np.uint64, bounds: Floats) -> int:
    """Draw a column with probability proportional to exp(−β·cost). An infinite cost has the weight 0.

    This is rejection sampling from weights that are rounded to powers of two, which take no exponential.
    """
    lowest = _lowest(costs)
    slope = -beta * vector.LOG2_E
    for j in range(costs.size):
        exponent = slope * (costs[j] - lowest)
        exponent = exponent if exponent > -_BIAS else -_BIAS  # which turns the NaN of 0·∞ into 0 too
        bounds[j] = vector.bits_to_float(vector.float_to_bits(exponent + _ROUNDER) << _MANTISSA_BITS)
    total = vector.total(bounds)
    draws = 0
    while True:
        column = _pick(bounds, random_unit(key, draws) * total)
        height = random_unit(key, draws + 1) * math.sqrt(2) * bounds[column]
        if height < vector.exp2(slope * (costs[column] - lowest)):
            return column
        draws += 2


def _sweep_orders(k: int) -> Ints:
    """For each slot, list the others with its nearest relatives in a binary tree last.

    One slot's stack then differs from the next one's at its top alone, and a sweep takes k·log₂k pushes.
    """
    slots = np.arange(k)
    distances = np.frexp(slots[:, None] ^ slots)[1]
    return np.ascontiguousarray(np.argsort(-distances, axis=1, kind="stable")[:, :-1])


@inner_kernel
def _take(head: Ints, support: Ints, slots: Ints) -> None:
    for level in range(head.size):
        head[level] = support[slots[level]]


@inline_kernel
def _hash(columns: Ints) -> np.uint64:
    """Return 64 bits that name a set of columns, whatever their order."""
    word = np.uint64(0)
    for column in columns:
        word ^= random_word(_HASH_KEY, column)
    return word


@kernel
def _uniform_starts(d: int, k: int, count: int, key: np.uint64) -> Ints:
    """Draw supports whose slots are also in a uniform order, as a sweep over the slots needs."""
    supports = np.empty((count, k), np.int64)
    draws = 0
    for support in supports:
        slot = 0
        while slot < k:
            support[slot] = random_below(key, draws, d)
            draws += 1
            if not _holds(support[:slot], support[slot]):
                slot += 1
    return supports


@kernel
def _gibbs_sweeps(
    products: Products,
    stack: Stack,
    sides: Ints,
    orders: Ints,
    supports: Ints,
    betas: Floats,
    key: np.uint64,
    paths: Floats,
    hashes: Words,
) -> None:
    """Redraw each slot of each support in turn from all columns, at `betas` of shape (sweeps, k).

    Fill in the cost and the hash of each support after each draw, of shape (chains, sweeps, k).
    If Numba returned them, it would turn a Ctrl-C during the call into a SystemError.
    """
    chains, k = supports.shape
    costs = np.empty(products.scales.shape[1])
    bounds = np.empty(costs.size)
    head = np.empty(k - 1, np.int64)
    draws = 0
    for chain in range(chains):
        support = supports[chain]
        for sweep in range(len(betas)):
            for slot in range(k):
                _take(head, support, orders[slot])
                _fill_costs(costs, products, stack, sides, head)
                support[slot] = _draw(costs, betas[sweep, slot], random_word(key, draws), bounds)
                draws += 1
                paths[chain, sweep, slot] = costs[support[slot]]
                hashes[chain, sweep, slot] = _hash(support)


@inner_kernel
def _holds(values: Words | Ints, value: np.uint64 | int) -> bool:
    count = 0
    for i in range(values.size):
        count += values[i] == value
    return count > 0


@inner_kernel
def _highest_place(costs: Floats) -> int:
    place = 0
    highest = costs[0]
    for i in range(costs.size):
        if costs[i] > highest:
            place = i
            highest = costs[i]
    return place


@kernel
def _add_neighbours(
    best: Best, products: Products, stack: Stack, sides: Ints, orders: Ints, supports: Ints
) -> None:
    """Offer `best` every support that differs from one of these in at most one column."""
    costs = np.empty(products.scales.shape[1])
    head = np.empty(supports.shape[1] - 1, np.int64)
    worst = _highest_place(best.costs)
    for support in supports:
        for slots in orders:
            _take(head, support, slots)
            _fill_costs(costs, products, stack, sides, head)
            head_hash = _hash(head)
            for column in range(costs.size):
                if costs[column] >= best.costs[worst]:
                    continue
                word = head_hash ^ random_word(_HASH_KEY, column)
                if _holds(best.hashes, word):
                    continue
                _take(best.supports[worst, :-1], support, slots)
                best.supports[worst, -1] = column
                best.costs[worst] = costs[column]
                best.hashes[worst] = word
                worst = _highest_place(best.costs)


@kernel
def _completed_costs(products: Products, stack: Stack, sides: Ints, heads: Ints, out: Floats) -> None:
    """List the cost of each head, whose columns rise, with each later column."""
    costs = np.empty(products.scales.shape[1])
    count = 0
    for head in heads:
        _fill_costs(costs, products, stack, sides, head)
        for column in range(head[-1] + 1 if head.size else 0, costs.size):
            out[count] = costs[column]
            count += 1


def _log_sums(costs: Floats, betas: Floats) -> Floats:
    """Return log Σ exp(−β·cost), with a row for each row of costs and a column for each β."""
    lowest = costs.min(axis=1)
    return np.asarray(log_partitions(costs, lowest, betas) - np.outer(lowest, betas))


@kernel
def _log_weights(paths: Floats, is_listed: Bools, betas: Floats, grid: Floats, window: int) -> Floats:
    """Return each chain's log importance weight at each β of the grid, for the supports that are not listed.

    Any draw of a chain can be reweighted to any β without bias. The mean over the `window` draws nearest
    to it is much less noisy than one draw, which is either listed or not.
    """
    logs = np.full((len(paths), grid.size), -np.inf)
    firsts = np.maximum(np.minimum(np.searchsorted(betas, grid) - window // 2, betas.size - window), 0)
    exponents = np.zeros(betas.size)
    terms = np.empty(window)
    for chain in range(len(paths)):
        costs = paths[chain]
        for draw in range(1, betas.size):
            exponents[draw] = exponents[draw - 1] + (betas[draw] - betas[draw - 1]) * costs[draw - 1]
        for point in range(grid.size):
            least = math.inf
            for i in range(window):
                draw = firsts[point] + i
                exponent = exponents[draw] + (grid[point] - betas[draw]) * costs[draw]
                terms[i] = math.inf if is_listed[chain, draw] else exponent
                least = min(least, terms[i])
            if least < math.inf:
                vector.fill_exp(terms, least, -1.0, terms)
                logs[chain, point] = math.log(vector.total(terms) / window) - least
    return logs


class Pair:
    """Two data sets, and what one thread needs to sum over their supports.

    `check` is called often, and raises an exception if the work is to stop.
    """

    def __init__(self, products: Products, k: int, check: Callable[[], None]) -> None:
        self._products = products
        self._stack = _empty_stack(products, k)
        self._orders = _sweep_orders(k)
        self._check = check
        self._k = k
        self._d = products.scales.shape[1]
        row_work = products.parts.shape[1] * (1 if products.has_grams else products.within.shape[1])
        self._sweeps_a_call = math.ceil(_CALL_WORK / sweep_work(row_work, self._d, k))

    def exact_sums(self, grid: Floats) -> Annealed:
        """List every support. Return the sums as those of one chain that takes no sweep."""
        heads = all_subsets(self._d - 1, self._k - 1)
        costs = np.empty((len(SUMS), math.comb(self._d, self._k)))
        for side in range(2):
            self._check()
            _completed_costs(self._products, self._stack, SUMS[side], heads, costs[side])
        costs[2] = costs[0] + costs[1]
        listed = np.empty((len(SUMS), grid.size))
        for first, last in spans(0, grid.size, math.ceil(_CALL_WORK / (WEIGHT_WORK * costs.size))):
            self._check()
            listed[:, first:last] = _log_sums(costs, grid[first:last]) - log_binomial(self._d, self._k)
        return Annealed(
            log_weights=listed[:, None],
            listed=listed,
            mean_costs=np.empty((len(SUMS), 0)),
            winners=np.empty((0, self._k), np.int64),
            lowest_costs=costs.min(axis=1),
            lowest_listed=costs.min(axis=1),
        )

    def anneal(
        self, chains: int, schedule: Floats, grid: Floats, hints: Ints, rng: np.random.Generator
    ) -> Annealed:
        """Estimate the three sums on the grid, from chains that take a sweep at each β of the schedule.

        The schedule starts at 0, and is longer than the window. The searches also start from the `hints`.
        """
        result = Annealed(
            log_weights=np.empty((len(SUMS), chains, grid.size)),
            listed=np.empty((len(SUMS), grid.size)),
            mean_costs=np.empty((len(SUMS), schedule.size)),
            winners=np.empty((len(SUMS), self._k), np.int64),
            lowest_costs=np.empty(len(SUMS)),
            lowest_listed=np.empty(len(SUMS)),
        )
        # The first sweep is at β = 0. Each later one rises, draw by draw, to its β in the schedule.
        betas = np.linspace(np.append(0.0, schedule[:-1]), schedule, self._k + 1, axis=1)[:, 1:].ravel()
        for which, sides in enumerate(SUMS):
            # The list must not depend on the chains, or their estimate of the rest would be too low.
            best = self._search(sides, hints, rng)
            listed = _log_sums(best.costs[None], grid) - log_binomial(self._d, self._k)
            supports = _uniform_starts(self._d, self._k, chains, root_key(rng))
            paths, hashes = self._sweep(sides, supports, betas, rng)
            is_listed = np.isin(hashes, best.hashes)
            rest = _log_weights(paths, is_listed, betas, grid, _WINDOW_SWEEPS * self._k)
            result.log_weights[which] = np.logaddexp(listed, rest)
            result.listed[which] = listed[0]
            result.mean_costs[which] = paths[:, self._k - 1 :: self._k].mean(axis=0)
            costs = np.append(best.costs, paths[:, -1])
            result.winners[which] = np.concatenate([best.supports, supports])[costs.argmin()]
            result.lowest_costs[which] = costs.min()
            result.lowest_listed[which] = best.costs.min()
        return result

    def _sweep(
        self, sides: Ints, supports: Ints, betas: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Words]:
        """Move the supports in place by a draw at each β, in calls that are short enough for Ctrl-C."""
        betas = betas.reshape(-1, self._k)
        paths = np.empty((len(supports), *betas.shape))
        hashes = np.empty(paths.shape, np.uint64)
        for top, bottom in spans(0, len(supports), math.ceil(self._sweeps_a_call / len(betas))):
            for first, last in spans(0, len(betas), self._sweeps_a_call):
                self._check()
                piece = np.s_[top:bottom, first:last]
                _gibbs_sweeps(
                    self._products,
                    self._stack,
                    sides,
                    self._orders,
                    supports[top:bottom],
                    betas[first:last],
                    root_key(rng),
                    paths[piece],
                    hashes[piece],
                )
        return paths.reshape(len(supports), -1), hashes.reshape(len(supports), -1)

    def _search(self, sides: Ints, hints: Ints, rng: np.random.Generator) -> Best:
        """Descend from uniform supports and from the hints; then keep looking beside the best so far."""
        starts = np.concatenate([hints, _uniform_starts(self._d, self._k, _SCOUTS, root_key(rng))])
        paths, hashes = self._sweep(sides, starts, np.full(_SCOUT_SWEEPS * self._k, _GREEDY_BETA), rng)
        seen, distinct = np.unique(hashes[:, -1], return_index=True)
        # The best come first, so that few of the later ones have to be entered.
        frontier = starts[distinct[np.argsort(paths[distinct, -1])]]
        best = Best(
            supports=np.zeros((_LISTED, self._k), np.int64),
            costs=np.full(_LISTED, np.inf),
            hashes=np.zeros(_LISTED, np.uint64),
        )
        for _ in range(_SEARCH_ROUNDS):
            for first, last in spans(0, len(frontier), self._sweeps_a_call):
                self._check()
                _add_neighbours(best, self._products, self._stack, sides, self._orders, frontier[first:last])
            is_new = np.isfinite(best.costs) & ~(best.hashes[:, None] == seen).any(axis=1)
            places = np.flatnonzero(is_new)
            places = places[np.argsort(best.costs[places])[:_EXPANSIONS]]
            frontier = best.supports[places]
            seen = np.append(seen, best.hashes[places])
        is_filled = np.isfinite(best.costs)
        return Best(best.supports[is_filled], best.costs[is_filled], best.hashes[is_filled])
