"""Packed genotypes, sparse matrices and memory-mapped arrays go to a cluster as they are."""

import numpy as np
import pytest
from clusters import assert_same, local_client
from scipy import sparse
from storage_cases import pack, random_calls, random_cells

from nearhit import SURF, ReliefF, SelectSignificant, TuRF
from nearhit._runtime.workers import forced_backend


@pytest.mark.parametrize("kind", ["genotypes", "sparse", "mapped"])
@pytest.mark.slow
def test_scores_are_the_local_ones(kind, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=100)
    np.save(tmp_path / "table.npy", rng.normal(size=(100, 20)))
    X = {
        "genotypes": pack(random_calls(rng, 100, 40)),
        "sparse": sparse.csr_array(random_cells(rng, 100, 30)[0]),
        "mapped": np.load(tmp_path / "table.npy", mmap_mode="r"),
    }[kind]
    with local_client(threads_per_worker=2), forced_backend("compiled"):
        for scorer in (ReliefF(n_iterations=70), SURF()):
            assert_same(scorer, X, y, X, y, device="dask")
        for wrapper in (TuRF(ReliefF(), step=15), SelectSignificant(ReliefF(), n_permutations=4)):
            assert_same(wrapper, X, y, X, y, estimator__device="dask")
