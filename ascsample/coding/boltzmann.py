"""I_β from listed costs."""

import math

import numpy as np

from .._kernels.jit import kernel
from .._kernels.vector import fill_exp, total
from .._types import Floats

_BLOCK = 1024


@kernel
def log_partitions(costs: Floats, lowest: Floats, betas: Floats) -> Floats:
    """Return log Σ exp(−β·(costs − lowest)), with a row for each row of costs and a column for each β."""
    sums = np.zeros((len(costs), betas.size))
    weights = np.empty(_BLOCK)
    for row in range(len(costs)):
        for start in range(0, costs.shape[1], _BLOCK):
            block = costs[row, start : start + _BLOCK]
            for i in range(betas.size):
                fill_exp(block, lowest[row], -betas[i], weights)
                sums[row, i] += total(weights[: block.size])
    return np.log(sums)


class BoltzmannWeights:
    """The weights of pairs of cost vectors, shape (pairs, hypotheses), at any β."""

    def __init__(self, first: Floats, second: Floats) -> None:
        gaps = [np.ascontiguousarray(costs - costs.min(axis=1, keepdims=True)) for costs in (first, second)]
        self._gaps = (*gaps, gaps[0] + gaps[1])
        self._compromise = self._gaps[2].min(axis=1)

    def information(self, betas: Floats) -> Floats:
        """Return I_β, shape (pairs, temperatures)."""
        zeros = np.zeros_like(self._compromise)
        first, second, joint = (
            log_partitions(gaps, lowest, betas)
            for gaps, lowest in zip(self._gaps, (zeros, zeros, self._compromise), strict=True)
        )
        size = self._gaps[0].shape[1]
        return np.asarray((math.log(size) - first) + (joint - second) - np.outer(self._compromise, betas))
