"""Find the best β of a curve that is known only with a standard error.

The curve is 0 at β = 0, and is not concave. At large d it can stay at 0 for octaves, and rise to a
narrow peak only just before it falls steeply.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._types import Bools, Floats
from .averaging import Average
from .search import octaves, vertex

NoisyCurve = Callable[[Floats, int], Average]  # takes β and a number of draws, and reuses its draws

SCAN_BELOW, SCAN_ABOVE = 8, 6  # octaves about the typical β
_FURTHER = 8  # octaves by which a scan goes on where it ends too soon
_MOST_SCANS = 5
ZOOM_POINTS = 7  # each zoom narrows the step threefold
_MOST_ZOOMS = 16
_HUNTS = 3  # zooms spent on a peak that nothing has shown yet
# Where no confusion was drawn, the curve has a plateau, and only its growing error can stop β. A larger
# share than this would also hold β back on a weak and noisy peak.
_ERROR_PENALTY = 0.2
# Standard errors above 0. The error grows with β, so a fluke far out would beat any true peak.
_CLEAR = 4.0
USUAL_SCANS = 6  # the work of a search, in zooms


class _Scan(NamedTuple):
    betas: Floats
    value: Floats
    stderr: Floats

    @property
    def is_clear(self) -> Bools:
        return self.value > _CLEAR * self.stderr

    @property
    def is_positive(self) -> bool:
        return bool(self.is_clear.any())

    @property
    def heights(self) -> Floats:
        penalised = self.value - _ERROR_PENALTY * self.stderr
        return np.where(self.is_clear, penalised, np.minimum(penalised, 0.0))

    @property
    def best(self) -> int:
        """The highest point; or, if none is clearly above 0, the last before the curve falls."""
        if self.is_positive:
            return int(np.argmax(self.heights))
        return int(np.flatnonzero(self.value + 2 * self.stderr >= 0).max(initial=0))


def _measure(curve: NoisyCurve, betas: Floats, draws: int) -> _Scan:
    result = curve(betas, draws)
    return _Scan(betas, result.value, result.stderr)


def _joined(first: _Scan, second: _Scan) -> _Scan:
    betas, order = np.unique(np.concatenate([first.betas, second.betas]), return_index=True)
    return _Scan(
        betas, np.append(first.value, second.value)[order], np.append(first.stderr, second.stderr)[order]
    )


def _wide_scan(curve: NoisyCurve, typical: float, draws: int, tol: float, limit: float) -> _Scan:
    scan = _measure(curve, octaves(typical, SCAN_BELOW, SCAN_ABOVE), draws)
    for _ in range(_MOST_SCANS - 1):
        is_rising = scan.value[-1] - scan.value[-2] > tol / 20 if scan.is_positive else scan.stderr[-1] < tol
        if scan.best == 0:
            further = octaves(scan.betas[0] / 2, _FURTHER - 1, 0)
        elif scan.best == scan.betas.size - 1 and is_rising and scan.betas[-1] * 2**_FURTHER <= limit:
            further = octaves(scan.betas[-1] * 2, 0, _FURTHER - 1)
        else:
            break
        scan = _joined(scan, _measure(curve, further, draws))
    return scan


def best_beta(
    curve: NoisyCurve, typical: float, *, scan_draws: int, draws: int, tol: float, limit: float
) -> float:
    """Return a β of at most about `limit`, whose value is within a small part of `tol` of the highest."""
    seen = _wide_scan(curve, typical, scan_draws, tol, limit)
    if not seen.is_positive and draws > scan_draws:
        seen = _measure(curve, seen.betas, draws)
    beta, step = float(seen.betas[seen.best]), math.log(2)
    for zoom in range(_MOST_ZOOMS):
        scan = _measure(curve, beta * np.exp(np.linspace(-step, step, ZOOM_POINTS)), draws)
        best, narrower = scan.best, 2 * step / (ZOOM_POINTS - 1)
        if not scan.is_positive:
            seen = _joined(seen, scan)
            if zoom + 1 >= _HUNTS:
                return _most_plausible(seen, typical)
            beta, step = float(scan.betas[best]), narrower
            continue
        heights = scan.heights
        beta = vertex(scan.betas, heights)
        is_inside = 0 < best < ZOOM_POINTS - 1
        drop = heights[best] - heights[max(best - 1, 0) : best + 2].min()
        # A parabola misses the peak by about this, where the curvature changes tenfold in a factor of e.
        missed = drop * min(8 * narrower**2, 1.0) if is_inside else drop
        if missed <= tol / 20:
            break
        step = narrower if is_inside else step
    return beta


def _most_plausible(scan: _Scan, typical: float) -> float:
    """Noise would decide. Of the values that the draws do not rule out, take the nearest to theory's."""
    plausible = scan.betas[scan.value + scan.stderr >= (scan.value - 2 * scan.stderr).max()]
    return float(plausible[np.argmin(np.abs(np.log(plausible / typical)))])
