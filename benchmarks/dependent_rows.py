"""False finds and power where rows depend on each other, beside a model that knows how.

python benchmarks/dependent_rows.py [--runs 200] [--only REGEX]

The right models are statsmodels' GLSAR for series, and its clustered errors for panels.
"""

import argparse
import re
import time
import warnings

import numpy as np
import pandas as pd
from scipy import signal

from nearhit import NearhitWarning, SelectRelevant

N_FEATURES = 5


def autoregressive(rng, slope, n_rows=400):
    return signal.lfilter([1], [1, -slope], rng.normal(size=(n_rows, N_FEATURES + 1)), axis=0)


def as_table(cells, effect):
    """The last column is the target, to which the first adds."""
    return pd.DataFrame(cells[:, :-1]).add_prefix("x"), cells[:, -1] + effect * cells[:, 0]


def shuffled(rng, X, y):
    rows = rng.permutation(len(y))
    return X.iloc[rows], y[rows]


def walks(rng, effect=0.0):
    return as_table(autoregressive(rng, 1), effect)


def dated_walks(rng, effect=0.0):
    X, y = walks(rng, effect)
    return shuffled(rng, X.assign(day=pd.date_range("2020-01-01", periods=len(y))), y)


def ar1(rng, effect=0.0):
    return as_table(autoregressive(rng, 0.7), effect)


def seasons(rng, effect=0.0):
    waves = np.sin(2 * np.pi * np.arange(400) / 12)[:, None] * rng.uniform(0.5, 2, N_FEATURES + 1)
    return as_table(waves + autoregressive(rng, 0), effect)


def panel(order, trend=0.0):
    def make(rng, effect=0.0):
        person, year = np.divmod(np.arange(80 * 6), 6)
        cells = rng.normal(size=(80, N_FEATURES + 1))[person] + autoregressive(rng, 0, 480)
        X, y = as_table(cells + trend * year[:, None], effect)
        X = X.assign(nr=rng.choice(9000, 80, replace=False)[person])
        if order == "shuffled":
            return shuffled(rng, X.assign(year=year) if trend else X, y)
        rows = np.argsort(person if order == "person" else year, kind="stable")
        return X.iloc[rows], y[rows]

    return make


def rare_event(rng, effect=0.0):
    X, y = as_table(autoregressive(rng, 0.9, 1000), effect)
    return X, y > np.quantile(y, 0.95)


def sorted_file(rng, effect=0.0):
    X, y = as_table(autoregressive(rng, 0), effect)
    return X.iloc[np.argsort(y)], np.sort(y)


def weekly(rng, effect=0.0):
    pattern = 2 * rng.normal(size=7)[np.arange(400) % 7, None]
    return as_table(pattern + rng.normal(size=(400, N_FEATURES + 1)), effect)


SCENARIOS = {
    "Random walks": walks,
    "Random walks, shuffled, with a date": dated_walks,
    "AR(1) series at 0.7": ar1,
    "Shared seasons": seasons,
    "A shared weekly pattern": weekly,
    "A panel sorted by person": panel("person"),
    "A panel sorted by year": panel("year"),
    "A panel, shuffled": panel("shuffled"),
    "A panel with a common trend, shuffled": panel("shuffled", trend=0.5),
    "A rare event in a series": rare_event,
    "Independent rows, sorted by the target": sorted_file,
}


def false_finds(X, y):
    """Whether a feature passes, and a pair. A panel's years do differ where they share a trend."""
    fitted = SelectRelevant().fit(X, y)
    return bool({*fitted.get_feature_names_out()} - {"year"}), len(fitted.pairs_) > 0


def by_right_model(name, X, y):
    import statsmodels.api as sm

    if "day" in X:
        X, y = X.sort_values("day"), y[np.argsort(X["day"])]
    design = sm.add_constant(X["x0"].to_numpy())
    if "nr" in X:
        years = [pd.get_dummies(X["year"], drop_first=True, dtype=float)] if "year" in X else []
        model = sm.OLS(y, np.column_stack([design, *years]))
        return model.fit(cov_type="cluster", cov_kwds={"groups": X["nr"]}).pvalues[1]
    if "seasons" in name:
        return sm.OLS(y, np.c_[design, np.sin(2 * np.pi * np.arange(400) / 12)]).fit().pvalues[1]
    if "weekly" in name:
        return sm.OLS(y, np.c_[design, np.eye(7)[np.arange(400) % 7, 1:]]).fit().pvalues[1]
    if "Independent" in name:
        return sm.OLS(y, design).fit().pvalues[1]
    return sm.GLSAR(y * 1.0, design, 1).iterative_fit(8).pvalues[1]


def cost_on_independent_rows(runs):
    """What looking for dependence costs where there is none."""
    found, seconds = np.zeros((2, 2))
    for rng in map(np.random.default_rng, range(runs)):
        X = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("x")
        X = X.assign(count=rng.poisson(8, 1000), site=pd.Categorical(rng.integers(30, size=1000)))
        y = 0.1 * X.iloc[:, :4].sum(axis=1) + rng.normal(size=1000)
        for at in rng.permutation(2):
            start = time.process_time()
            fitted = SelectRelevant(dependence=("auto", None)[at]).fit(X, y)
            seconds[at] += time.process_time() - start
            found[at] += fitted.get_support()[:4].mean() / runs
    print(f"\nIndependent rows: power {found[0]:.1%}, and {found[1]:.1%} with dependence=None;")
    print(f"{seconds[0] / seconds[1]:.2f} times as long.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--power-runs", type=int, default=100)
    parser.add_argument("--effect", type=float, default=0.25)
    parser.add_argument("--only", default="", help="the scenarios whose names match this pattern")
    given = parser.parse_args()
    warnings.simplefilter("ignore", NearhitWarning)
    print("| Scenario | A false feature | A false pair | Power | The right model's |")
    print("|---" * 5 + "|")
    for name, make in SCENARIOS.items():
        if re.search(given.only, name):
            false = [false_finds(*make(np.random.default_rng(s))) for s in range(given.runs)]
            tables = [make(np.random.default_rng(s), given.effect) for s in range(given.power_runs)]
            ours = [SelectRelevant().fit(X, y).get_support()[0] for X, y in tables]
            theirs = [by_right_model(name, X, y) < 0.05 / N_FEATURES for X, y in tables]
            rates = *np.mean(false, axis=0), np.mean(ours), np.mean(theirs)
            print("| {} | {:.1%} | {:.1%} | {:.0%} | {:.0%} |".format(name, *rates), flush=True)
    if re.search(given.only, "cost"):
        cost_on_independent_rows(given.runs)


if __name__ == "__main__":
    main()
