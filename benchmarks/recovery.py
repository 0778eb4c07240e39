"""Recovery, planning and Table I, in units of the Gaussian call at (1e4, 4, 2) to ±0.001."""

import common

# isort: split
import math
import statistics

from engine import CASES, cold_time, unit_time

import ascsample as asc


def recovery_row():
    times = []
    for cost in CASES:
        for d, k in ((50, 4), (1e6, 300), (1e9, 1e4), (1e30, 1), (1e30, 1e6), (2e12, 1e12), (1e100, 1e12)):
            for level in (0.6, 1.0):  # about the two thresholds
                sigma = level * math.sqrt(50 / math.log(d))
                sizes = d, k, sigma
                times.append(
                    cold_time(lambda _, sizes=sizes, cost=cost: asc.support_recovery(*sizes, **cost), [0])
                )
    unit = unit_time()
    yield [
        f"`support_recovery`, the median of {len(times)} settings",
        f"{statistics.median(times) / unit:.2f}",
    ]
    yield ["the slowest of them", f"{max(times) / unit:.1f}"]


def planning_rows():
    for target in ("capacity", "overlap", "exact"):
        time = cold_time(
            lambda seed, target=target: asc.required_samples(
                1e7, 5000, 50, target=target, rng=seed, workers=1
            )
        )
        yield [f'`required_samples(1e7, 5000, 50, target="{target}")`', f"{time / unit_time():.1f}"]


def table_row():
    asc.cost_table(1e4, sigma=2, rng=0)  # compiles
    time = common.timed(lambda: asc.cost_table(1e30, rng=1000, workers=1))[0]
    yield ["`cost_table(1e30)`: 132 cells of each block", f"{time / unit_time():.0f}"]


if __name__ == "__main__":
    common.publish("recovery", ["work", "units"], [*recovery_row(), *planning_rows(), *table_row()])
