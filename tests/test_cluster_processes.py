"""A cluster of real processes, whose workers die, and clusters that can't serve."""

import os
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from clusters import assert_same, force_parts, local_client

from nearhit import SURF, ReliefF
from nearhit._runtime import cluster, shared


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(400, 3)), rng.integers(3, size=(400, 3))])
    y = (X[:, 0] > 0) ^ (X[:, 3] > 0)
    X[rng.random(X.shape) < 0.05] = np.nan
    return da.from_array(X, chunks=(90, -1)), y, X, y


@pytest.mark.slow
def test_without_a_client_or_a_worker_the_error_says_so(data, monkeypatch):
    with pytest.raises(ValueError, match=r"^A Dask collection needs a cluster, but no Dask client"):
        ReliefF().fit(*data[:2])
    with pytest.raises(ValueError, match=r"^device='dask' needs a cluster"):
        ReliefF(device="dask").fit(*data[2:])
    monkeypatch.setattr(cluster, "_SECONDS_FOR_A_WORKER", 0.1)
    with local_client(n_workers=0), pytest.raises(ConnectionError, match="has no worker"):
        ReliefF().fit(*data[:2])


@pytest.mark.slow
def test_workers_must_have_the_same_version(data, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with local_client(n_workers=1), pytest.raises(ImportError, match="Install nearhit 99 on every"):
        ReliefF().fit(*data[:2])


def die_in_third_search(tombstone):
    """For `client.run`: the first worker to start its third search ends, with all that it holds."""

    def arm():
        from nearhit._runtime.workers import Workers

        search, count = Workers.__dict__.get("unarmed", Workers.map), [0]

        def dying(*arguments):
            count[0] += 1
            if count[0] == 3:
                try:
                    Path(tombstone).touch(exist_ok=False)
                    os._exit(1)
                except FileExistsError:
                    pass
            return search(*arguments)

        Workers.unarmed, Workers.map = search, dying

    return arm


@pytest.mark.slow
def test_a_worker_that_dies_mid_fit_changes_no_score(data, tmp_path, monkeypatch):
    with local_client(processes=True) as client:
        for estimator in (SURF(n_iterations=300), ReliefF(categorical_features=[3, 4])):
            client.wait_for_workers(2, timeout=60)
            tombstone = tmp_path / type(estimator).__name__
            client.run(die_in_third_search(tombstone))
            assert_same(estimator, *data)
            assert tombstone.exists()
            force_parts(monkeypatch)


@pytest.mark.slow
def test_a_fit_that_the_cluster_drops_ends_with_an_error(data, monkeypatch):
    with local_client(n_workers=1) as client:
        send = shared.Shared.send

        def lose(*arguments):
            sent = send(*arguments)
            client.cancel(sent.links)
            return sent

        monkeypatch.setattr(shared.Shared, "send", lose)
        with pytest.raises(ConnectionError, match="The cluster dropped the fit"):
            ReliefF().fit(*data[:2])
