"""Clusters of the tests' own, on the loopback interface."""

from contextlib import contextmanager

import numpy as np
from distributed import Client, LocalCluster
from sklearn.base import clone


@contextmanager
def local_client(**options):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False} | options
    with (
        LocalCluster(
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs=quiet,
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def force_parts(monkeypatch, count=3):
    """As if no table fitted a worker."""
    monkeypatch.setattr("nearhit._relief.cluster.placing._COPIES_OF_A_TABLE", 1e15)

    def edges(cluster, metric):
        n_rows = len(metric.labels)
        return np.unique(np.arange(count + 1) * n_rows // count)

    monkeypatch.setattr("nearhit._relief.cluster.parts.edges", edges)


def assert_same(estimator, lazy_X, lazy_y, X, y, **changes):
    """Every fitted number is that of the plain backend."""
    plain, found = clone(estimator).fit(X, y), clone(estimator).set_params(**changes)
    found.fit(lazy_X, lazy_y)
    names = [name for name in vars(plain) if name.endswith("_") and name != "top_features_"]
    assert "feature_importances_" in names
    for name in names:
        expected = np.asarray(getattr(plain, name))
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(getattr(found, name), expected, 0, 1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(getattr(found, name), expected, err_msg=name)
    return found
