"""Whether the true features rank first, with the defaults and with the papers' definitions.

python benchmarks/defaults.py [made_up] [real] [rebate] [--data FOLDER]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from ordinary_tables import MADE_UP, N_NOISE, sample_with_noise

from nearhit import MultiSURF, NearhitWarning, ReliefF, RReliefF

SETTINGS = {"Defaults": {}, "As published": {"ramp": False, "scale": "range", "missing": "class"}}
LEADERS = {"telco": "Contract", "bank": "duration", "ames": "Overall Qual"}
TOO_LARGE = ("features-10000", "multiplexer-70", "multiplexer-135")


def ranking(X, y, **options):
    method = RReliefF if len(set(y)) > 10 else ReliefF
    return method(**options).fit(X, y).top_features_


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def made_up(_):
    heading("Table, 20 runs", *SETTINGS)
    for name, make in MADE_UP.items():
        tables = [make(np.random.default_rng(seed)) for seed in range(20)]
        row(
            name,
            *(
                sum(ranking(X, y, **s)[:n].max() < n for X, y, n in tables)
                for s in SETTINGS.values()
            ),
        )


def real(folder):
    """The range of ranks over five samples."""
    columns = {name: partial(ranking, **options) for name, options in SETTINGS.items()}
    columns["MultiSURF"] = lambda X, y: MultiSURF().fit(X, y).top_features_
    heading("Table", "Rows", "Features", "Rank of", *columns)
    for name in ("telco", "bank", "ames", "life", "spambase"):
        table = pd.read_parquet(folder / "tables" / f"{name}.parquet")
        for n_rows in (1500, len(table)):
            samples = [sample_with_noise(np.random.default_rng(s), table, n_rows) for s in range(5)]
            names = samples[0][0].columns.tolist()
            ranks = [np.argsort([rank(*s) for s in samples]) + 1 for rank in columns.values()]
            watched = {"the best noise": slice(-N_NOISE, None)}
            if name in LEADERS:
                watched[f"`{LEADERS[name]}`"] = [names.index(LEADERS[name])]
            for what, features in watched.items():
                best = [each[:, features].min(axis=1) for each in ranks]
                row(name, f"{n_rows:,}", len(names), what, *(f"{b.min()}–{b.max()}" for b in best))


def rebate(folder):
    solved = []
    for path in sorted((folder / "rebate").glob("*/*.txt.gz")):
        if path.parent.name not in TOO_LARGE:
            X = pd.read_csv(path, sep="\t")
            y = X.pop(X.columns[-1])
            X = X.sample(frac=1, axis=1, random_state=0)
            is_true = np.array([name[0] in "MA" for name in X.columns])
            options = {"categorical_features": (X.nunique() <= 3).to_numpy()}
            firsts = [ranking(X, y, **options, **s)[: is_true.sum()] for s in SETTINGS.values()]
            solved.append([is_true[first].all() for first in firsts])
    heading("ReBATE's tables", *SETTINGS)
    row(len(solved), *(f"{share:.1%}" for share in np.mean(solved, axis=0)))


def main():
    parts = {part.__name__: part for part in (made_up, real, rebate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of " + ", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", NearhitWarning)
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
