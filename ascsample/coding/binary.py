"""The talk's binary channel: bit strings as hypotheses, and the Hamming distance as the cost."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._montecarlo.search import maximise
from .._results import Capacity
from .._types import Bools, Floats
from .boltzmann import BoltzmannWeights


def _bits(name: str, string: ArrayLike) -> Bools:
    if isinstance(string, str):
        if strange := set("".join(string.split())) - set("01"):
            raise ValueError(f"{name} must be a string of 0 and 1, got the character {min(strange)!r}")
        string = [character == "1" for character in "".join(string.split())]
    values = _checks.finite_array(name, string, ndim=1)
    low = -1 if (values == -1).any() else 0
    _checks.require(name, values, (values == 1) | (values == low), "made of 0 and 1, or of -1 and 1")
    return np.asarray(values == 1)


def binary_channel_capacity(first: ArrayLike, second: ArrayLike) -> Capacity:
    """Return the capacity of the Hamming cost, in nats a bit, from two strings of equal length.

    Each is text such as "0110", or a vector of booleans, of 0 and 1, or of −1 and 1. If a share δ of
    the bits differ, the search over β arrives at Shannon's ln 2 + δ ln δ + (1−δ) ln(1−δ) for δ ≤ 1/2,
    and at 0 beyond. The value is exact for these strings, so its `stderr` is 0.

    >>> round(binary_channel_capacity("0000000000", "0000000001").value, 4)
    0.3681
    """
    sent, received = _bits("first", first), _bits("second", second)
    if sent.size != received.size or not sent.size:
        raise ValueError(
            f"first and second must have the same positive length, got {sent.size} and {received.size}"
        )
    flipped = float(np.mean(sent != received))
    # The cost adds over bits, and there are two kinds of bit: those that agree and those that do not.
    kinds = BoltzmannWeights(np.array([[0.0, 1.0], [0.0, 1.0]]), np.array([[0.0, 1.0], [1.0, 0.0]]))

    def information(betas: Floats) -> Floats:
        return np.asarray(np.array([1 - flipped, flipped]) @ kinds.information(betas))

    beta, value = maximise(information, 1.0)
    return Capacity(min(value, math.log(2)), 0.0, beta, "boltzmann", 1)
