"""What the estimators estimate, under the names of the paper's Section IV.

With Z standard normal, a Gibbs law over supports μ is proportional to exp(a·μ·μ0 + b·μ·Z), and E(a, b)
is the expected logarithm of its partition function. The information f(β) is built from two such laws.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._types import Floats
from .model import Model


class GibbsLaw(NamedTuple):
    """The law with a = β·signal and b = β·noise."""

    signal: float
    noise: float


def p1(spread: float) -> GibbsLaw:
    """The law given both data sets, where `spread` is s = σ/√n."""
    return GibbsLaw(signal=4.0, noise=math.sqrt(8) * spread)


def p2(spread: float) -> GibbsLaw:
    """The law given one data set."""
    return GibbsLaw(signal=2.0, noise=2.0 * spread)


class Terms(NamedTuple):
    """Term i is weight[i]·E(β·signal[i], β·noise[i]); noise is not negative. Kernels take this form."""

    weight: Floats
    signal: Floats
    noise: Floats


def _terms(*weighted: tuple[float, GibbsLaw]) -> Terms:
    return Terms(
        weight=np.array([weight for weight, _ in weighted]),
        signal=np.array([law.signal for _, law in weighted]),
        noise=np.array([law.noise for _, law in weighted]),
    )


@dataclass(frozen=True, kw_only=True)
class Objective:
    """constant + Σ terms at each of `betas`, which are positive; or, with `slope`, its derivative in β.

    For a model that is not Gaussian, the objective is f, and its scores stand in for the terms'.
    """

    model: Model
    betas: Floats
    terms: Terms
    constant: float = 0.0
    slope: bool = False

    @property
    def known_part(self) -> Floats:
        """The constant, and the mean of Σ_{j∈μ0} θ_j. Without that sum, log Z varies far less."""
        rate = self.model.k * float(self.terms.weight @ self.terms.signal)
        return np.full(self.betas.size, rate) if self.slope else self.constant + rate * self.betas


def E(a: float, b: float, model: Model) -> Objective:
    """E(a, b) = E_Z log Σ_μ exp(a·μ·μ0 + b·μ·Z)."""
    return Objective(model=model, betas=np.ones(1), terms=_terms((1.0, GibbsLaw(signal=a, noise=abs(b)))))


def f(betas: Floats, model: Model) -> Objective:
    """f(β) = log C(d,k) + E(4β, 2√2·βs) − 2·E(2β, 2βs)."""
    terms = _terms((1.0, p1(model.spread)), (-2.0, p2(model.spread)))
    return Objective(model=model, betas=betas, terms=terms, constant=model.log_hypotheses)


def df_dbeta(betas: Floats, model: Model) -> Objective:
    """df/dβ = E_p1[4·μ·μ0 + 2√2·s·μ·Z] − 2·E_p2[2·μ·μ0 + 2s·μ·Z]."""
    return replace(f(betas, model), slope=True)
