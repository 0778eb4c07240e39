"""Measure the bias of the analytic remainder in method="extremes", against its stated bound.

The explicit coordinates are held fixed. The approximate side is integrated by quadrature; the exact
side draws every remaining coordinate, with control variates that take out nearly all its noise.
"""

import common

# isort: split
import numpy as np
from scipy import special

from ascsample._montecarlo.sobol import LANES
from ascsample.centroid.estimators import extremes
from ascsample.centroid.order_statistics import make_layout
from ascsample.subsets.distribution import SubsetDistribution


def approximate(layout, explicit_z, noise):
    nodes, weights = special.roots_hermitenorm(LANES)
    z = np.vstack([np.repeat(explicit_z[:, None], LANES, axis=1), nodes])
    work = extremes.new_workspace(layout.k)
    extremes.fill_excess(layout, z, 0.0, noise, work)
    return work.excess @ weights / weights.sum() + noise * explicit_z[: layout.k].sum()


def exact(layout, explicit_z, noise, rng, draws=1000):
    edge, count = explicit_z[-1], int(layout.remaining)
    rest = special.ndtri(rng.random((draws, count)) * special.ndtr(edge))
    log_z = SubsetDistribution(
        noise * np.hstack([np.tile(explicit_z, (draws, 1)), rest]), layout.k
    ).log_partition
    rate = noise * np.arange(6)
    m = np.exp(rate**2 / 2 - rate * edge + special.log_ndtr(edge - rate) - special.log_ndtr(edge))
    w = np.exp(noise * (rest - edge))
    s1, s2, s3, s4, s5 = ((w**r).sum(axis=1) - count * m[r] for r in range(1, 6))
    controls = [
        *(s1, s2, s3, s4, s5),
        s1 * s1 - count * (m[2] - m[1] ** 2),
        s1 * s2 - count * (m[3] - m[1] * m[2]),
        s2 * s2 - count * (m[4] - m[2] ** 2),
        s1**3 - count * (m[3] - 3 * m[1] * m[2] + 2 * m[1] ** 3),
    ]
    design = np.column_stack([np.ones(draws), *(c / c.std() for c in controls)])
    return np.linalg.lstsq(design, log_z, rcond=None)[0][0]


def bias(d, k, explicit, noise, rng, repeats):
    """With no signal, the remainder has the greatest share of Z."""
    layout, errors = make_layout(d, k, explicit), []
    for _ in range(repeats):
        z = rng.standard_normal(d)
        explicit_z = np.concatenate([np.sort(z[:k])[::-1], np.sort(z[k:])[::-1][:explicit]])
        errors.append(approximate(layout, explicit_z, noise) - exact(layout, explicit_z, noise, rng))
    return np.mean(errors), np.std(errors, ddof=1) / np.sqrt(repeats)


def main():
    rng, rows = np.random.default_rng(0), []
    for k, tol in [(1, 1e-3), (1, 1e-4), (4, 1e-3), (4, 1e-5), (30, 1e-3), (30, 1e-4), (200, 1e-2)]:
        m = extremes.explicit_count(10**9, k, tol)
        cases = [(d, share) for d in (k + 4 * m + 1, 20 * m) for share in (0.3, 0.6, 1.0, 1.6, 2.5)]
        repeats = 40 if k < 100 else 6
        errors = [bias(d, k, m, share * np.sqrt(2 * np.log(d / k)), rng, repeats) for d, share in cases]
        worst, stderr = max(errors, key=lambda error: abs(error[0]))
        rows.append(
            [k, f"{tol:g}", m, f"{worst:.1e} ± {stderr:.0e}", f"{extremes.bias_bound(10**9, k, m):.1e}"]
        )
    common.publish("bias", ["k", "tol", "explicit coordinates", "worst bias of E(0, b)", "bound for f"], rows)


if __name__ == "__main__":
    main()
