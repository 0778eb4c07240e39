"""The unbiased estimators that draw all d coordinates: exact sums over supports, or Gibbs draws."""

import numpy as np

from .._kernels.jit import kernel
from .._kernels.random import random_word
from .._kernels.vector import total
from .._montecarlo.averaging import IndependentSampler
from .._types import Floats, Ints
from ..subsets.exact import expected_shortfall, fill_inclusion
from ..subsets.scales import fill_log_excesses
from ..subsets.split import Split, empty_split, fill_split
from ..subsets.tree import Tree, empty_tree, fill_draws, fill_tree
from .objective import Objective, Rays, fill_log_weights, fill_normals

MAX_D = 10**7
_GIBBS_BATCH_ENTRIES = 2**16


@kernel
def _lead_over_truth(split: Split) -> float:
    """Return Σ top − Σ_{j∈μ0} θ_j, without the members that both have."""
    k = split.top.size
    lead = 0.0
    for i in range(k):
        lead += split.top[i] if split.members[i] >= k else 0.0
        lead -= split.rest[i] if split.rest[i] > -np.inf else 0.0
    return lead


@kernel
def _split_ray(normals: Floats, rays: Rays, ray: int, log_weights: Floats, split: Split) -> float:
    fill_log_weights(normals, split.top.size, rays.signal[ray], rays.noise[ray], log_weights)
    fill_split(log_weights, split)
    return _lead_over_truth(split)


@kernel
def _exact_values(
    key: np.uint64, first: int, d: int, k: int, rays: Rays, betas: Floats, out: Floats
) -> Floats:
    normals, log_weights, split = np.empty(d), np.empty(d), empty_split(d, k)
    excess, control = np.empty(betas.size), np.empty(len(out))
    for row in range(len(out)):
        fill_normals(random_word(key, first + row), normals)
        control[row] = total(normals[:k])
        for ray in range(rays.weight.size):
            lead = _split_ray(normals, rays, ray, log_weights, split)
            fill_log_excesses(split, betas, excess)
            for i in range(betas.size):
                out[row, i] += rays.weight[ray] * (betas[i] * lead + excess[i])
    return control


@kernel
def _exact_slopes(
    key: np.uint64, first: int, d: int, k: int, rays: Rays, betas: Floats, out: Floats
) -> Floats:
    normals, buffer, split = np.empty(d), np.empty(d), empty_split(d, k)
    leaves, control = np.empty(k), np.empty(len(out))
    for row in range(len(out)):
        fill_normals(random_word(key, first + row), normals)
        control[row] = total(normals[:k])
        for ray in range(rays.weight.size):
            lead = _split_ray(normals, rays, ray, buffer, split)
            for i in range(betas.size):
                fill_inclusion(split, betas[i], buffer, leaves)
                out[row, i] += rays.weight[ray] * (lead - expected_shortfall(split, buffer, leaves))
    return control


@kernel
def _mean_gain(tree: Tree, log_weights: Floats, key: np.uint64, supports: int, drawn: Ints) -> float:
    """Average Σ_{j∈μ} θ_j − Σ_{j∈μ0} θ_j over draws of μ from the Gibbs law."""
    gain = 0.0
    for start in range(0, supports, len(drawn)):
        batch = drawn[: supports - start]
        fill_draws(tree, key, start, batch)
        for row in range(len(batch)):
            for i in range(batch.shape[1]):
                gain += log_weights[batch[row, i]] - log_weights[i]
    return gain / supports


@kernel
def _gibbs_slopes(
    key: np.uint64,
    first: int,
    d: int,
    k: int,
    rays: Rays,
    betas: Floats,
    out: Floats,
    supports: int,
    tree: Tree,
) -> Floats:
    normals, log_weights, split = np.empty(d), np.empty(d), empty_split(d, k)
    drawn = np.empty((min(supports, 1 + _GIBBS_BATCH_ENTRIES // k), k), np.int64)
    control = np.empty(len(out))
    for row in range(len(out)):
        draw_key = random_word(key, first + row)
        fill_normals(draw_key, normals)
        control[row] = total(normals[:k])
        for ray in range(rays.weight.size):
            _split_ray(normals, rays, ray, log_weights, split)
            supports_key = random_word(draw_key, d + ray)
            for i in range(betas.size):
                fill_tree(split, betas[i], tree)
                gain = _mean_gain(tree, log_weights, supports_key, supports, drawn)
                out[row, i] += rays.weight[ray] * gain
    return control


def work_per_draw(d: int, k: int, evaluations: int) -> float:
    """Roughly the nanoseconds that one draw takes, with `evaluations` values of log Z."""
    return 500 + 3.0 * d + evaluations * (100 + d * min(1 + k / 5, 10))


def full_sampler(
    objective: Objective, key: np.uint64, gibbs_supports: int | None = None
) -> IndependentSampler:
    """Sum over supports exactly; or, given `gibbs_supports`, estimate the slope from that many draws."""
    problem = objective.d, objective.k, objective.rays, objective.betas

    def draw(first: int, last: int) -> tuple[Floats, Floats]:
        values = np.zeros((last - first, objective.betas.size))
        if gibbs_supports:
            tree = empty_tree(objective.d, objective.k)
            return values, _gibbs_slopes(key, first, *problem, values, gibbs_supports, tree)
        return values, (_exact_slopes if objective.slope else _exact_values)(key, first, *problem, values)

    evaluations = objective.rays.weight.size * objective.betas.size
    work = work_per_draw(objective.d, objective.k, evaluations * (3 if objective.slope else 1))
    if gibbs_supports:
        work += evaluations * (10.0 * objective.d + 50.0 * objective.k * gibbs_supports)
    return IndependentSampler(draw, objective.betas.size, work)
