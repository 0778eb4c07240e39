"""The receiver: how much the weights of its own data overlap those of what it received, per codeword.

A codeword is a permutation τ, under which feature j of the receiver's data is feature τ[j] of the message.
"""

from dataclasses import dataclass

import numpy as np

from .._kernels.jit import kernel
from .._types import Floats, Ints
from ..subsets.distribution import SubsetDistribution
from ..subsets.pairs import pair_information
from .hard_sets import HardSets, subset_costs, tie_margin


@dataclass(frozen=True)
class BoltzmannDecoder:
    k: int
    beta: float

    def information(self, own: Floats, other: Floats) -> float:
        return float(pair_information(own[None], other[None], self.k, np.array([self.beta]))[0, 0])

    def overlaps(self, own: Floats, received: Floats, codebook: Ints) -> Floats:
        """Return log Σ_μ w(μ, own)·w(τ∘μ, received) for each codeword."""
        return np.asarray(SubsetDistribution(self.beta * (own + received[codebook]), self.k).log_partition)


@kernel
def _count_members(members: Ints, received: Floats, bar: float, codebook: Ints) -> Floats:
    """Count the listed subsets whose images under each codeword score at least `bar`."""
    counts, moved = np.zeros(len(codebook)), np.empty(received.size)
    for word in range(len(codebook)):
        for j in range(received.size):
            moved[j] = received[codebook[word, j]]
        for row in range(len(members)):
            score = 0.0
            for i in range(members.shape[1]):
                score += moved[np.uint64(members[row, i])]
            counts[word] += score >= bar
    return counts


@dataclass(frozen=True, eq=False)
class HardDecoder:
    subsets: Ints
    gamma: float

    def information(self, own: Floats, other: Floats) -> float:
        sets = HardSets(subset_costs(own[None], self.subsets), subset_costs(other[None], self.subsets))
        return float(sets.information(np.array([self.gamma]))[0, 0])

    def overlaps(self, own: Floats, received: Floats, codebook: Ints) -> Floats:
        """Return |τ∘C_γ(own) ∩ C_γ(received)| for each codeword."""
        costs = subset_costs(own, self.subsets)
        width = self.gamma + tie_margin(costs)
        best = np.sort(received)[::-1][: self.subsets.shape[1]].sum()
        return _count_members(self.subsets[costs <= costs.min() + width], received, best - width, codebook)
