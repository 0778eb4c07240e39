"""How the time and memory of SubsetDistribution grow with ten times the size."""

import common

STEPS = [
    ((10**5, 4), (10**6, 4)),
    ((10**6, 4), (10**7, 4)),
    ((10**5, 10**4), (10**6, 10**5)),
    ((10**6, 10**5), (10**7, 10**6)),
]
CALLS = {"log Z": "log_partition", "inclusion": "inclusion_probabilities()", "10 draws": "sample(10, rng=0)"}


def main():
    make = "theta, k = np.random.default_rng(0).standard_normal({}), {}".format
    cases = [
        (
            f"{work}, ({small[0]:.0e}; {small[1]:,}) → ({large[0]:.0e}; {large[1]:,})",
            make(*small),
            make(*large),
            f"asc.SubsetDistribution(theta, k).{call}",
        )
        for work, call in CALLS.items()
        for small, large in STEPS
    ]
    cases.append(("for scale: `numpy.exp`, 1e+06 → 1e+07", make(10**6, 0), make(10**7, 0), "np.exp(theta)"))
    common.publish_growth("subsets-growth", cases, "import numpy as np, ascsample as asc")


if __name__ == "__main__":
    main()
