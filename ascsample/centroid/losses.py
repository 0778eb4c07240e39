"""Losses. A hypothesis costs the sum over columns of the loss of its residual, statistic − μ_j."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .. import _checks
from .._types import Floats

LOSSES = ("l2", "l1")
LIKELIHOOD = "likelihood"  # in place of a loss: a column scores its true log-likelihood ratio
_PROBE = np.linspace(-2, 3, 501)  # residuals at which a user's loss is tried before any work
_LEAST_STEP = 1e-6  # relative; a difference of losses at residuals closer than this drowns in rounding
_FAR = 1e3, 1e6  # residuals between which the growth of a loss is measured


class OwnLoss:
    """A user's function from an array of residuals to their losses."""

    def __init__(self, function: Callable[[Floats], Any]) -> None:
        self._function = function
        self._name = getattr(getattr(function, "func", function), "__name__", "loss").strip("<>")
        # The usual size of a score, which is 1 for the built-in losses.
        self.size = float(np.ptp(self.gains(np.linspace(-0.5, 1.5, 41)))) / 2
        if not 1e-9 <= self.size <= 1e9:
            raise ValueError(
                f"the loss must tell 0 from 1, by a difference between 1e-9 and 1e9, but {self._name} "
                f"differs by {self.size:g}"
            )
        # Two functions may share a name, and a checkpoint must tell them apart.
        values = " ".join(f"{value:.9g}" for value in self(_PROBE))
        self._label = f"{self._name}#{hashlib.sha256(values.encode()).hexdigest()[:6]}"

    def __str__(self) -> str:
        return self._label

    def __call__(self, residuals: Floats) -> Floats:
        flat = residuals.ravel()
        with np.errstate(all="ignore"):
            losses = _checks.float_array("what the loss returns", self._function(flat.copy()))
        if losses.shape != flat.shape:
            raise ValueError(
                f"the loss must return a value for each of {flat.size} residuals, got shape {losses.shape}"
            )
        if not (is_finite := np.abs(losses) < 1e300).all():
            place = is_finite.argmin()
            raise ValueError(
                f"the loss must be finite, but it is {losses[place]:g} at the residual {flat[place]:g}"
            )
        return losses.reshape(residuals.shape)

    def gains(self, centres: Floats) -> Floats:
        """Return loss(x) − loss(x − 1); far out, the slope over a wider step stands in."""
        half_step = np.maximum(0.5, _LEAST_STEP * np.abs(centres))
        rise = self(centres + (half_step - 0.5)) - self(centres - (half_step + 0.5))
        return np.asarray(rise / (2 * half_step))

    @cached_property
    def powers(self) -> tuple[float, float]:
        """p for each side, if the loss grows there as |residual|^p."""
        near, far = np.abs(self(np.outer(_FAR, [-1.0, 1.0]))) + 1e-100
        lower, upper = (np.log(far / near) / math.log(_FAR[1] / _FAR[0])).round(2).tolist()
        return lower, upper


Loss = str | OwnLoss


def checked_loss(loss: Any) -> Loss:
    if callable(loss):
        return loss if isinstance(loss, OwnLoss) else OwnLoss(loss)
    return _checks.choice("loss", loss, LOSSES)


def losses(loss: Loss, residuals: Floats) -> Floats:
    if isinstance(loss, OwnLoss):
        return loss(residuals)
    return residuals**2 if loss == "l2" else np.abs(residuals)


def growth(loss: Loss) -> tuple[float, float]:
    """Return p for each side, if the loss grows there as |residual|^p."""
    if isinstance(loss, OwnLoss):
        return loss.powers
    return (2.0, 2.0) if loss == "l2" else (1.0, 1.0)
