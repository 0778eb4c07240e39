"""The estimators, in the one table that the library, the sweep and the command line read."""

from .base import Estimator
from .extremes import Extremes
from .full import Full
from .gibbs import Gibbs
from .uniform import Uniform

ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator
    for estimator in (
        Uniform(),
        Full(),
        Extremes(),
        Gibbs(),
    )
}
