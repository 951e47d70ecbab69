"""The interpreter that runs the nodes may be emulated, and must still compute what a native one does."""

import numpy as np
import pytest


@pytest.mark.parametrize("dtype", [np.uint64, np.int32, np.float64])
def test_argsort_sorts(dtype):
    values = np.random.default_rng(0).permutation(1000).astype(dtype)
    assert values[np.argsort(values)].tolist() == list(range(1000))
