import numpy as np
import pytest
from numpy.testing import assert_allclose

from ascsample.subsets.all_sizes import pair_information_by_size
from ascsample.subsets.pairs import pair_information


@pytest.mark.parametrize(("d", "largest"), [(1, 1), (9, 9), (3000, 7), (3000, 3000)])
@pytest.mark.parametrize("decimals", [0, 9])
def test_one_pass_gives_what_each_size_gives_alone(d, largest, decimals):
    rng, scales = np.random.default_rng(d), np.array([1e-3, 1, 30, 1000])
    first, second = (rng.normal(size=d) + 0.3 * rng.normal(size=(2, d))).round(decimals)
    together = pair_information_by_size(first, second, scales, largest)
    for k in np.linspace(0, largest, 10).astype(int):
        alone = pair_information(first[None], second[None], int(k), scales)[0]
        assert_allclose(together[:, k], alone, rtol=1e-10, atol=1e-7)
