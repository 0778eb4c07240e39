"""Draw Z, and turn it into the log weights of a Gibbs law. μ0 is the first k coordinates."""

import numpy as np

from .._kernels.jit import kernel
from .._kernels.normal import quantile
from .._kernels.random import random_unit
from .._types import Floats


@kernel
def fill_normals(key: np.uint64, out: Floats) -> None:
    """Coordinate j depends on the key and j alone."""
    for j in range(out.size):
        out[j] = quantile(random_unit(key, j))


@kernel
def fill_log_weights(normals: Floats, k: int, signal: float, noise: float, out: Floats) -> None:
    for j in range(out.size):
        out[j] = noise * normals[j] + (signal if j < k else 0.0)
