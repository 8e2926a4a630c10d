"""Ordinary tables on which a careless search is confidently wrong. Each case says if it was.

python benchmarks/hard_cases.py [--runs 200] [--only REGEX]
"""

import argparse
import re
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from nearhit import NearhitWarning, SelectRelevant


def finds(X, y, covariates=None):
    return SelectRelevant().fit(X, y, covariates).get_support()


def has_pair(X, y):
    return len(SelectRelevant(task="regression").fit(X, y).pairs_) > 0


def confounded(make, is_binary=False, share_in_target=1.0):
    """Four features and the target follow a covariate, and nothing else."""

    def is_wrong(rng):
        covariate, effect = make(rng, 800)
        X, mean = effect[:, None] + rng.normal(size=(800, 4)), share_in_target * effect
        y = rng.random(800) < expit(mean) if is_binary else mean + rng.normal(size=800)
        return finds(X, y, covariate).any()

    return is_wrong


def seasons(rng, n):
    day = rng.uniform(0, 12, n)
    return day, 1.5 * np.sin(2 * np.pi * day)


def steps(rng, n):
    age = rng.uniform(10, 90, n)
    return age, 3.0 * (age >= 18) - 4.0 * (age >= 67)


def coded_sites(rng, n):
    site = rng.integers(60, size=n)
    return 100 + 7 * site, rng.normal(size=60)[site]


def skewed(rng, n):
    z = rng.normal(size=n)
    return np.exp(4 * z), 2 * z


def straight_and_skewed(rng, n):
    income = rng.lognormal(sigma=1.2, size=n)
    return income, income


def hazards_cross_by_a_number(rng):
    age = rng.normal(size=500)
    times, ends = rng.weibull(np.exp(0.8 * age)), rng.exponential(3, 500)
    y = np.rec.fromarrays([times < ends, np.minimum(times, ends)], names="event,time")
    return finds(2 * age[:, None] + rng.normal(size=(500, 4)), y, age).any()


def oversampled(rng):
    X, y = rng.integers(3, size=(300, 8)), np.arange(300) < 50
    rows = rng.permutation(np.r_[np.arange(300), rng.integers(50, size=200)])
    return finds(X[rows], y[rows]).any()


def amounts_multiply(rng):
    X = rng.integers(3, size=(2000, 3))
    return has_pair(X, rng.poisson(rng.gamma(2, np.exp(0.8 * X[:, 0] + 0.8 * X[:, 1] - 1.5))))


def category_and_proxy(rng):
    site, level = rng.integers(400, size=2000), rng.normal(size=400)
    X = pd.DataFrame({"site": site.astype(str), "proxy": level[site] + rng.normal(0, 0.7, 2000)})
    return has_pair(X.astype({"site": "category"}), level[site] + rng.normal(size=2000))


def empty_rows_beside_duplicates(rng):
    X = np.r_[rng.lognormal(size=(500, 4)), np.zeros((200, 4))]
    y = np.r_[rng.random(500) < 0.4, np.zeros(200, bool)]
    rows = rng.permutation(np.r_[np.arange(700), np.arange(10)])
    return not finds(X[rows], y[rows]).all()


def pair_with_a_rare_amount(rng):
    x, z = rng.lognormal(size=2000) * (rng.random(2000) < 0.04), rng.normal(size=2000)
    return not has_pair(np.c_[x, z, rng.normal(size=2000)], 3 * (x > 0) * z + rng.normal(size=2000))


def acts_through_a_numeric_covariate(rng):
    x, age = rng.normal(size=(2, 600))
    return not finds(x[:, None], rng.random(600) < expit(2 * x * age), age)[0]


FALSE_FINDS = {
    "Twelve years of seasons in a covariate": confounded(seasons),
    "Two steps in a covariate, classes": confounded(steps, is_binary=True),
    "The steps are slight in the target": confounded(steps, share_in_target=0.15),
    "Sixty sites coded as numbers": confounded(coded_sites),
    "A very skewed covariate": confounded(skewed),
    "A skewed covariate that acts in proportion": confounded(straight_and_skewed),
    "Hazards cross along a numeric covariate": hazards_cross_by_a_number,
    "An oversampled minority in few-valued columns": oversampled,
    "Overdispersed counts multiply": amounts_multiply,
    "A category of 400 levels, and its proxy": category_and_proxy,
}
MISSES = {
    "Many empty rows, beside ten duplicates": empty_rows_beside_duplicates,
    "A pair with an amount that is 96% zeros": pair_with_a_rare_amount,
    "A feature that acts only with a numeric covariate": acts_through_a_numeric_covariate,
}


def count_wrong(is_wrong, runs):
    return sum(bool(is_wrong(np.random.default_rng(seed))) for seed in range(runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    given = parser.parse_args()
    warnings.simplefilter("ignore", NearhitWarning)
    for name, is_wrong in (FALSE_FINDS | MISSES).items():
        if re.search(given.only, name):
            print(f"| {name} | {count_wrong(is_wrong, given.runs) / given.runs:.1%} |", flush=True)
