"""How often `SelectRelevant` finds a feature or a pair that does not matter, at alpha = 0.05.

python benchmarks/relevance_errors.py [--runs 500] [--only REGEX] [--tables FOLDER]
"""

import argparse
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import nearhit as nh


class Case(NamedTuple):
    """The first `n_true` features matter, and no two features interact."""

    X: object
    y: np.ndarray
    n_true: int = 0
    covariates: object = None
    groups: object = None


def coin(rng, chances):
    return (rng.random(len(chances)) < chances).astype(int)


def rare_variants(rng, n_rows, n_features):
    return rng.binomial(2, rng.uniform(0.005, 0.1, n_features), (n_rows, n_features))


def correlated(rng, n_rows, n_features, correlation):
    own, common = rng.normal(size=(n_rows, n_features)), rng.normal(size=(n_rows, 1))
    return own * (1 - correlation) ** 0.5 + common * correlation**0.5


def survival(times, ends):
    return np.rec.fromarrays([times <= ends, np.minimum(times, ends)], names="event,time")


def gaussian(n_rows, n_features):
    return lambda rng: Case(rng.normal(size=(n_rows, n_features)), rng.integers(2, size=n_rows))


def minority(rng):
    return Case(rare_variants(rng, 400, 50), rng.permutation(400) < 20)


def mostly_zeros(rng):
    return Case(rare_variants(rng, 400, 50), rng.exponential(size=400) * (rng.random(400) < 0.1))


def half_missing(rng):
    X = np.where(rng.random((200, 30)) < 0.5, np.nan, rng.normal(size=(200, 30)))
    return Case(X, rng.lognormal(size=200))


def three_classes(rng):
    return Case(correlated(rng, 200, 30, 0.8), rng.integers(3, size=200))


def ten_strong(rng):
    X = pd.DataFrame(rng.normal(size=(400, 20)))
    y = coin(rng, expit(X.iloc[:, :10].sum(axis=1)))
    for n_levels in (2, 2, 3, 3, 4, 5, 8, 12, 20, 50):
        X[X.shape[1]] = np.char.add("level ", rng.integers(n_levels, size=400).astype(str))
    return Case(X, y, 10)


def strong_beside_rare(rng):
    X = np.column_stack([rng.normal(size=(600, 2)), rare_variants(rng, 600, 6)])
    X = np.column_stack(
        [X, np.where(rng.random((600, 2)) < 0.9, np.nan, rng.normal(size=(600, 2)))]
    )
    return Case(X, X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=600) > 1.5, 2)


def unequal_variance(rng):
    X = rng.normal(size=(400, 20))
    return Case(X, rng.normal(size=400) * np.exp(X[:, 0]), 1)


def following_a_covariate(shape, is_binary=False, n_true=0):
    def make(rng):
        age = rng.normal(size=400)
        X = shape(age)[:, None] + rng.normal(size=(400, 20))
        mean = 2 * shape(age) + 2 * X[:, :n_true].sum(axis=1)
        y = coin(rng, expit(mean)) if is_binary else mean + rng.normal(size=400)
        return Case(X, y, n_true, covariates=age)

    return make


def forty_groups(rng):
    groups = np.arange(400) // 10
    cells = rng.normal(size=(40, 21))[groups] + 0.1 * rng.normal(size=(400, 21))
    return Case(cells[:, 1:], cells[:, 0], groups=groups)


def uneven_groups(rng):
    groups = np.arange(100).repeat(rng.geometric(0.2, 100))
    return Case(
        rare_variants(rng, 100, 20)[groups], (rng.permutation(100) < 12)[groups], groups=groups
    )


def censoring(n_true):
    def make(rng):
        X = rng.normal(size=(400, 20))
        times = rng.exponential(np.exp(-X[:, :n_true].sum(axis=1)))
        return Case(X, survival(times, rng.exponential(np.exp(X[:, -1]))), n_true)

    return make


def adding(target, correlation=0.0, are_genotypes=False):
    def make(rng):
        X = rng.normal(size=(1000, 12))
        X[:, :3] = correlated(rng, 1000, 3, correlation)
        X = np.searchsorted([0, 1.3], X) if are_genotypes else X
        return Case(X, target(rng, X[:, :3]), 3)

    return make


def on_log_odds(rng, X):
    return coin(rng, expit(1.5 * X.sum(axis=1) - 2))


def on_probability(rng, X):
    return coin(rng, 0.02 + 0.24 * X[:, :2].sum(axis=1))


def on_own_scale(rng, X):
    return 2 * np.exp(X[:, 0] / 2) + 2 * X[:, 1] + 2 * (X[:, 2] > 0.2) + rng.normal(size=len(X))


def wide_genome(rng):
    return Case(rare_variants(rng, 300, 600), rng.permutation(300) < 60)


SCENARIOS = {
    "Gaussian, 100 × 50": gaussian(100, 50),
    "Gaussian, 40 × 200": gaussian(40, 200),
    "A 5% minority, rare variants": minority,
    "A target of mostly zeros, rare variants": mostly_zeros,
    "A log-normal target, half the cells missing": half_missing,
    "Features correlated at 0.8, three classes": three_classes,
    "Ten strong features, nominal and numeric noise": ten_strong,
    "Two nearly decide a rare class; sparse noise": strong_beside_rare,
    "The target's variance follows a feature": unequal_variance,
    "Features follow a covariate, in a line": following_a_covariate(np.positive),
    "Features follow a covariate, in a U": following_a_covariate(np.square),
    "The line, with classes and one true feature": following_a_covariate(np.positive, True, 1),
    "Forty groups of ten nearly equal rows": forty_groups,
    "Uneven groups, a rare class, rare variants": uneven_groups,
    "Censoring follows a noise feature": censoring(0),
    "The same, with two true features": censoring(2),
    "Genotypes add on the log-odds": adding(on_log_odds, are_genotypes=True),
    "Genotypes add on the probability": adding(on_probability, are_genotypes=True),
    "Correlated numbers add on the log-odds": adding(on_log_odds, 0.6),
    "Correlated numbers add on the target's scale": adding(on_own_scale, 0.6),
    "600 rare variants, screened pairs": wide_genome,
}


def false_finds(make, runs):
    features = pairs = 0
    for seed in range(runs):
        X, y, n_true, covariates, groups = make(np.random.default_rng(seed))
        selector = nh.SelectRelevant().fit(X, y, covariates, groups)
        features += selector.get_support()[n_true:].any()
        pairs += len(selector.pairs_) > 0
    return features / runs, pairs / runs


def added_noise(path, runs):
    """Shuffled copies of ten of a real table's own columns, beside all of them."""
    X, found = pd.read_parquet(path), 0
    y, n_real = X.pop(X.columns[-1]), X.shape[1]
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        copied = rng.choice(X.columns, 10, replace=False)
        noise = {f"noise {name}": rng.permutation(X[name].to_numpy()) for name in copied}
        both = pd.concat([X, pd.DataFrame(noise, X.index)], axis=1)
        found += nh.SelectRelevant().fit(both, y).get_support()[n_real:].any()
    return found / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--only", default="", help="the scenarios whose names match this pattern")
    parser.add_argument("--tables", type=Path, help="add noise to these Parquet files instead")
    given = parser.parse_args()
    warnings.simplefilter("ignore", nh.NearhitWarning)
    if given.tables:
        print("| Table | Runs in which added noise passed |\n|---|---|")
        for path in sorted(given.tables.glob("*.parquet")):
            if re.search(given.only, path.stem):
                print(f"| {path.stem} | {added_noise(path, given.runs):.1%} |", flush=True)
        return
    print("| Scenario | A false feature | A false pair |\n|---|---|---|")
    for name, make in SCENARIOS.items():
        if re.search(given.only, name):
            print(
                "| {} | {:.1%} | {:.1%} |".format(name, *false_finds(make, given.runs)), flush=True
            )


if __name__ == "__main__":
    main()
