"""Small problems for the learners' tests, and a plain distance to check them against."""

import numpy as np
import pandas as pd


def monk1():
    """All 432 robots of MONK-1: a1 = a2, or a5 = 1."""
    cells = np.array(list(np.ndindex(3, 3, 2, 3, 4, 2))) + 1
    X = pd.DataFrame(cells, columns=[f"a{i}" for i in range(1, 7)]).astype("category")
    return X, ((cells[:, 0] == cells[:, 1]) | (cells[:, 4] == 1)).astype(int)


def parity(n_rows=1000, seed=0):
    X = np.random.default_rng(seed).integers(0, 2, (n_rows, 14))
    return X, X[:, [3, 7, 12]].sum(axis=1) % 2


def numeric_xor(n_rows=1000, seed=0, cuts=(0.3, 0.65)):
    X = np.random.default_rng(seed).random((n_rows, 10))
    return X, ((X[:, 2] > cuts[0]) ^ (X[:, 6] > cuts[1])).astype(int)


def mixed(n_rows=90, seed=0, missing_share=0.12):
    """A frame with ties and missing values, three classes, and a numeric target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "count": rng.integers(3, 8, n_rows).astype(float),
            "shape": rng.choice(["round", "flat"], n_rows),
            "noise": rng.random(n_rows),
        }
    )
    number = X["size"] + 2 * (X["colour"] == "red") + X["count"] / 2
    labels = np.array(["low", "mid", "high"])[np.digitize(number, [2.5, 3.8])]
    return X.mask(rng.random(X.shape) < missing_share), labels, number.to_numpy()


def plain_diffs(train, new):
    """Features × new rows × training rows. A missing value is each known training value in turn."""
    diffs = np.zeros((train.shape[1], len(new), len(train)))
    for feature, name in enumerate(train):
        known = train[name].dropna().to_numpy()
        is_number = known.dtype.kind == "f"

        def draws(cell, known=known, is_number=is_number):
            if pd.isna(cell):
                return known
            return np.array([np.clip(cell, known.min(), known.max()) if is_number else cell])

        theirs = [draws(cell) for cell in train[name]]
        for i, cell in enumerate(new[name]):
            ours = draws(cell)[:, None]
            for j, other in enumerate(theirs):
                pairs = abs(ours - other) / np.ptp(known) if is_number else ours != other
                diffs[feature, i, j] = pairs.mean()
    return diffs


def plain_distances(diffs, weights, p=1):
    return np.tensordot(weights, diffs**p, 1) ** (1 / p)


def plain_shares(distances, k):
    """How much each training row counts among the k nearest."""
    last = np.sort(distances, axis=1)[:, [k - 1]]
    nearer, tied = distances < last - 1e-11, abs(distances - last) <= 1e-11
    places_left = k - nearer.sum(axis=1, keepdims=True)
    return (nearer + tied * places_left / tied.sum(axis=1, keepdims=True)) / k


def plain_nearest(distances, y):
    shares = plain_shares(distances, 1)
    if y.dtype.kind == "f":
        return shares @ y
    classes = np.unique(y)
    return classes[(shares @ (y[:, None] == classes)).round(12).argmax(axis=1)]
