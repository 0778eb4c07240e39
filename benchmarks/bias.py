"""Measure the engine's two approximations against the errors that it reports for them."""

import common

# isort: split
import math
import warnings

import numpy as np

from ascsample._montecarlo.averaging import Effort, average
from ascsample.centroid.engine import sampling
from ascsample.centroid.engine.expansion import expand
from ascsample.centroid.engine.request import Request
from ascsample.centroid.laws import scores
from ascsample.centroid.model import checked_model
from ascsample.centroid.search import typical_beta

COSTS = {
    "Gaussian, L2, mean": ("gaussian", "l2", "mean"),
    "Laplace, L2, median": ("laplace", "l2", "median"),
    "mixture, L1, median": ("mixture", "l1", "median"),
}


def sampled(contest, beta, swaps, explicit, draws):
    request = Request(contest=contest, betas=np.array([beta]), weights=np.ones(1), columns=np.zeros(1, int))
    sampler = sampling.excess_sampler([request], 1, swaps, explicit, np.uint64(1000))
    result = average(sampler, Effort(draws=draws, threads=2))
    return result.value[0], result.stderr[0]


def remainder_rows():
    """The reference draws so many features that its remainder's bias is 600 times smaller."""
    for name, cost in COSTS.items():
        for k in (1, 4):
            explicit = sampling.explicit_count(k, 0.001)
            errors = []
            for d, share in ((100, 0.3), (100, 1), (10**6, 0.3), (10**6, 1)):
                model = checked_model(d, k, 12 / math.sqrt(math.log(d)), 100, *cost)
                arguments = scores.contest_of(model, sets=2), share * typical_beta(model), k
                few, many = (sampled(*arguments, count, 2**22) for count in (explicit, 5 * explicit))
                errors.append((few[0] - many[0], math.hypot(few[1], many[1])))
            worst, stderr = max(errors, key=lambda error: abs(error[0]))
            yield [
                name,
                k,
                explicit,
                f"{worst:.0e} ± {stderr:.0e}",
                f"{sampling.bias_bound(k, explicit):.0e}",
            ]


def expansion_rows():
    """Only settings in which the engine could take the expansion, and sampling can check it, count."""
    for name, cost in COSTS.items():
        found = []
        for d, k in ((60, 30), (10**4, 20), (10**4, 80), (10**12, 300)):
            for sigma in np.geomspace(0.7, 8, 14):
                model = checked_model(d, k, sigma, 100, *cost)
                contest, beta = scores.contest_of(model, sets=1), typical_beta(model)
                expansion = expand(contest, beta)
                swaps = min(k, sampling.swaps_needed(expansion.swaps, 1e-4))
                if 2e-4 < expansion.error < 0.03 and swaps <= sampling.MAX_SWAPS:
                    value, stderr = sampled(contest, beta, swaps, sampling.explicit_count(swaps, 1e-3), 2**17)
                    found.append((expansion.value - value, stderr, expansion.error))
        miss, stderr, reported = max(found, key=lambda row: abs(row[0]) / math.hypot(row[1], row[2]))
        yield [name, len(found), f"{miss:.4f} ± {stderr:.4f}", f"{reported:.4f}"]


def main():
    warnings.simplefilter("error")
    header = ["case", "k", "features drawn", "largest difference", "reported bound"]
    common.publish("remainder", header, list(remainder_rows()))
    common.publish(
        "expansion", ["case", "settings", "worst difference", "reported error"], list(expansion_rows())
    )


if __name__ == "__main__":
    main()
