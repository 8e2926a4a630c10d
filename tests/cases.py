"""Seeded, awkward tables and options for the property tests."""

import numpy as np

import nearhit
from nearhit._relief.estimators.scorer import pose_here
from nearhit._runtime.workers import Workers

AS_PUBLISHED = {"ramp": False, "scale": "range", "missing": "class"}

METHODS = [
    nearhit.Relief(),
    nearhit.ReliefF(),
    nearhit.ReliefF(n_neighbors="best"),
    nearhit.ReliefF(merit=True),
    nearhit.RReliefF(),
    nearhit.ContextualMerit(),
    nearhit.SURF(),
    nearhit.SURF(star=True),
    nearhit.MultiSURF(),
    nearhit.MultiSURF(star=True, task="regression"),
    nearhit.SWRF(),
    nearhit.SWRF(star=True, per_row=True, dead_band=True),
    nearhit.MuRelief(),
]
SCORERS = [
    *METHODS,
    nearhit.TuRF(nearhit.ReliefF(), n_features_to_select=0.5),
    nearhit.VLSRelief(nearhit.MultiSURF(), subset_size=4),
    nearhit.IterativeRelief(nearhit.ReliefF()),
]

# On both sides of the edges of tiles (4), panels (8, 16, 32), masks (32) and blocks (64).
ROW_COUNTS = [3, 4, 5, 7, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 97, 127, 128, 129, 150]
COLUMN_COUNTS = [1, 2, 3, 5, 8, 9, 17, 31, 32, 33, 65]
STYLES = ["gaussian", "grid", "near_ties", "outlier", "genotype", "categories", "mixed", "copies"]


def problem_of(scorer, X, y, workers=None):
    return pose_here(scorer, X, y, workers or Workers())


def column(rng, style, n):
    """A column, and whether it is nominal."""
    if style == "mixed":
        style = rng.choice([*STYLES[:6], "many", "constant", "id"])
    if style == "gaussian":
        return rng.normal(size=n) * 10.0 ** rng.integers(-3, 4), False
    if style in ("grid", "copies"):
        return rng.integers(rng.integers(2, 8), size=n).astype(float), False
    if style == "near_ties":
        return rng.integers(3, size=n) + rng.normal(size=n) * 1e-6, False
    if style == "outlier":
        values = rng.normal(size=n)
        values[rng.integers(n)] = rng.choice([-1e6, 1e6])
        return values, False
    if style == "id":
        return rng.permutation(n) * 1.0, bool(rng.integers(2))
    if style == "constant":
        return np.full(n, 7.0), bool(rng.integers(2))
    n_values = {"genotype": 3, "categories": 11, "many": 300}[style]
    return rng.integers(n_values, size=n).astype(float), True


def table(rng, style=None, n=None, a=None, missing_share=None):
    style = style or rng.choice(STYLES)
    n, a = n or rng.choice(ROW_COUNTS), a or rng.choice(COLUMN_COUNTS)
    columns, nominal = zip(*(column(rng, style, n) for _ in range(a)), strict=True)
    X = np.column_stack(columns)
    if style == "copies":
        X = X[rng.integers(min(n, 3), size=n)]
    share = rng.choice([0, 0, 0.05, 0.5]) if missing_share is None else missing_share
    X[rng.random(X.shape) < share] = np.nan
    nominal = np.array(nominal)
    if style == "mixed" and a > 2:
        X[:, -1], nominal[-1] = X[:, 0], nominal[0]
    if style == "mixed" and a > 8:  # near copies, each with a few cells of other rows
        for f in range(2, 7):
            X[:, f], nominal[f] = X[:, 1], nominal[1]
            X[f::8, f] = np.roll(X[:, 1], f)[f::8]
    return X, nominal


def labels(rng, n):
    """Two or more classes, often with tiny ones."""
    y = rng.choice(4, size=n, p=rng.dirichlet(np.ones(4))) % rng.integers(2, 5)
    y[rng.permutation(n)[:2]] = 0, 1
    return y


def numbers(rng, n):
    y = rng.normal(size=n).round(rng.choice([0, 6]))
    y[:2] = -1, 1.5
    return y


def metric_options(rng, nominal):
    options = {}
    numeric = np.flatnonzero(~nominal)
    own_ramps = {int(f): (0.3, 1.7) for f in numeric[::2]}
    options["ramp"] = [False, "auto", True, (0.0, 0.37), own_ramps][rng.integers(5)]
    options["scale"] = rng.choice(["robust", "range"])
    options["p"] = [1, 1, 1, 1, 2, 2, 3, 1.5][rng.integers(8)]
    options["missing"] = rng.choice(["class", "class", "pooled"])
    if rng.random() < 0.4:
        weights = rng.choice([0, 0.3, 1, 1, 1, 1, 2, 1000], size=len(nominal))
        weights[0] = 0.7
        options["feature_weights"] = weights
    return options


def neighbour_options(rng):
    return {
        "n_neighbors": int(rng.choice([1, 2, 5, 10, 10, 30, 200])),
        "neighbor_weights": rng.choice(["uniform", "rank", "distance", "squared_distance"]),
        "sigma": rng.choice([2, 20]),
        "tied_ranks": rng.choice(["average", "min"]),
    }
