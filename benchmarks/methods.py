"""How often each method ranks all the true features above all the others.

python benchmarks/methods.py [--runs 50]
"""

import argparse
import warnings

import numpy as np

import nearhit as nh


def main_effects(rng):
    X, y = rng.normal(size=(200, 100)), rng.integers(2, size=200)
    X[:, :3] += 0.7 * y[:, None]
    return X, y, 3


def epistasis(order, n_rows, n_features):
    def make(rng):
        X = rng.binomial(2, 0.5, size=(n_rows, n_features))
        y = ((X[:, :order] == 1).sum(axis=1) % 2 == 1) ^ (rng.random(n_rows) < 0.2)
        return X.astype(str), y, order

    return make


def heterogeneity(rng):
    X = rng.binomial(2, 0.5, size=(500, 50))
    odd = X == 1
    y = np.where(rng.random(500) < 0.5, odd[:, 0] ^ odd[:, 1], odd[:, 2] ^ odd[:, 3])
    return X.astype(str), y, 4


def regression(rng):
    X = rng.uniform(-1, 1, size=(200, 50))
    return X, 2 * X[:, 0] * X[:, 1] + 0.7 * X[:, 2] + 0.3 * rng.normal(size=200), 3


PROBLEMS = {
    "main effects": main_effects,
    "2-way": epistasis(2, 400, 100),
    "3-way": epistasis(3, 400, 20),
    "heterogeneity": heterogeneity,
    "regression": regression,
}


def methods(is_regression):
    """Those without a form for regression are None there."""
    relieff = nh.RReliefF if is_regression else nh.ReliefF
    return {
        "Relief": None if is_regression else nh.Relief(),
        "ReliefF, RReliefF": relieff(),
        "the same, best k": relieff(n_neighbors="best"),
        "ContextualMerit": None if is_regression else nh.ContextualMerit(),
        "SURF": nh.SURF(),
        "SURF*": nh.SURF(star=True),
        "MultiSURF": nh.MultiSURF(),
        "MultiSURF*": nh.MultiSURF(star=True),
        "SWRF": nh.SWRF(),
        "SWRF*": nh.SWRF(star=True),
        "MuRelief": nh.MuRelief(),
        "TuRF": nh.TuRF(),
        "VLSRelief": nh.VLSRelief(),
        "IterativeRelief": nh.IterativeRelief(),
        "gain ratio, split MSE": nh.metrics.neg_split_mse
        if is_regression
        else nh.metrics.gain_ratio,
    }


def success(problem, name, runs):
    method = methods(problem == "regression")[name]
    if method is None:
        return "–"
    found = 0
    for seed in range(runs):
        X, y, n_true = PROBLEMS[problem](np.random.default_rng(seed))
        scores = method(X, y) if callable(method) else method.fit(X, y).feature_importances_
        found += nh.metrics.separability(scores, range(n_true)) > 0
    return f"{found / runs:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore", nh.NearhitWarning)
    print("| Method | " + " | ".join(PROBLEMS) + " |\n|---" + "|---" * len(PROBLEMS) + "|")
    for name in methods(False):
        cells = [success(problem, name, runs) for problem in PROBLEMS]
        print("| " + " | ".join([name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
