"""How often `SelectRelevant` and its peers rank all the true features first.

python benchmarks/relevance_power.py [--rebate FOLDER] [--runs N] [--peers NAME ...] [--only REGEX]

Without a folder of the ReBATE benchmark, the problems are those of methods.py. Boruta needs the
package of that name.
"""

import argparse
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from methods import PROBLEMS
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import nearhit as nh

RELIEFS = ("ReliefF", "MultiSURF", "TuRF")


def simulated(make, runs):
    for seed in range(runs):
        X, y, n_true = make(np.random.default_rng(seed))
        yield X, y, np.arange(X.shape[1]) < n_true


def replicates(folder, runs):
    """With the columns shuffled. Of a multiplexer, the address bits must come first."""
    for seed, path in enumerate(sorted(folder.glob("*.txt.gz"))[:runs]):
        table = pd.read_csv(path, sep="\t")
        order = np.random.default_rng(seed).permutation(table.shape[1] - 1)
        is_true = table.columns[order].str.match("M|A_")
        yield table.to_numpy(float)[:, order], table.iloc[:, -1].to_numpy(), is_true


def peer_scores(name, X, y):
    is_regression = len(np.unique(y)) > 10
    if name == "Boruta":
        from boruta import BorutaPy

        forest = (RandomForestRegressor if is_regression else RandomForestClassifier)(max_depth=7)
        boruta = BorutaPy(forest, n_estimators=100, max_iter=30, random_state=0)
        boruta.fit(np.nan_to_num(X.astype(float), nan=-1), y)
        return np.nanmean(boruta.importance_history_, axis=0) - boruta.ranking_
    nominal = np.array([len(pd.Series(column).dropna().unique()) <= 3 for column in X.T])
    relieff = (nh.RReliefF if is_regression else nh.ReliefF)(categorical_features=nominal)
    scorers = (relieff, nh.MultiSURF(categorical_features=nominal), nh.TuRF(relieff))
    return scorers[RELIEFS.index(name)].fit(X, y).feature_importances_


def tally(tables, peers, has_noise):
    rows = []
    for X, y, is_true in tables:
        selector = nh.SelectRelevant().fit(X, y)
        kept = selector.get_support()
        rankings = [selector.feature_importances_, *(peer_scores(peer, X, y) for peer in peers)]
        ours, *theirs = (scores[is_true].min() > scores[~is_true].max() for scores in rankings)
        rows.append([1, ours, kept[is_true].all(), has_noise and kept[~is_true].any(), *theirs])
    return np.sum(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rebate", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--peers", nargs="*", default=RELIEFS, choices=[*RELIEFS, "Boruta"])
    parser.add_argument("--only", default="", help="the problems whose names match this pattern")
    given = parser.parse_args()
    warnings.simplefilter("ignore", nh.NearhitWarning)
    problems = {name: simulated(make, given.runs) for name, make in PROBLEMS.items()}
    if given.rebate:
        folders = sorted(path for path in given.rebate.iterdir() if path.is_dir())
        problems = {folder.name: replicates(folder, given.runs) for folder in folders}
    titles = ["Problem", "Tables", "Ours first", "All significant", "A false find", *given.peers]
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    total = 0
    for name, tables in problems.items():
        if re.search(given.only, name):
            counts = tally(tables, given.peers, "multiplexer" not in name)
            print("| " + " | ".join([name, *map(str, counts)]) + " |", flush=True)
            total += counts
    print(f"| All | {total[0]} | " + " | ".join(f"{n / total[0]:.1%}" for n in total[1:]) + " |")


if __name__ == "__main__":
    main()
