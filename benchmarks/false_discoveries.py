"""How often the permutation test accepts noise, and how much signal it finds.

    python benchmarks/false_discoveries.py [made_up] [weak] [real] [--runs N] [--jobs N] [--data
    FOLDER]

Every run has a nominal family-wise 5%. Made-up scenarios have 100 rows
unless they say otherwise, and real tables are samples with six noise columns added.
"""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from ordinary_tables import N_NOISE, sample_with_noise, weak_effects

from nearhit import MultiSURF, NearhitWarning, ReliefF, RReliefF, SelectSignificant, TuRF

QUICK, SLOW = (200, 99), (100, 39)  # runs, and permutations in a stage
# The rows sampled, and the most real columns. With fewer columns, noise passes more easily.
REAL = {
    "telco": (1500, None),
    "bank": (1000, None),
    "spambase": (500, None),
    "life": (500, None),
    "ames": (500, None),
    "madelon": (300, 100),
    "colon": (62, 200),
    "prostate": (102, 200),
}


def shifted(rng, n_strong, n_features, shift, n=100, share=0.5):
    y = rng.permutation(n) < share * n
    X = rng.normal(size=(n, n_features))
    X[:, :n_strong] += shift * y[:, None]
    return ReliefF(), X, y, n_strong


def correlated(rng):
    scorer, X, y, n_strong = shifted(rng, 2, 12, 1.5)
    X[:, 2:] = 0.6 * X[:, 2:] + 0.8 * rng.normal(size=(100, 1))
    return scorer, X, y, n_strong


def incomplete(rng):
    scorer, X, y, n_strong = shifted(rng, 2, 12, 1.5)
    X[:, 1::2][rng.random((100, 6)) < 0.5] = np.nan
    return scorer, X, y, n_strong


def genotypes(rng):
    X = rng.binomial(2, 0.4, size=(100, 12))
    y = (X[:, 0] == 1) ^ (X[:, 1] == 1) ^ (rng.random(100) < 0.1)
    return ReliefF(categorical_features="all"), X, y, 2


def regression(rng):
    X = rng.uniform(-1, 1, size=(100, 12))
    return RReliefF(), X, X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=100), 2


def doubled(rng, kind):
    X = rng.normal(size=(100, 10)) if kind == "numbers" else rng.integers(2, size=(100, 10))
    return ReliefF(), X.repeat(2, axis=0), rng.integers(2, size=100).repeat(2), 0


SCENARIOS = {
    "pure noise": lambda rng: shifted(rng, 0, 12, 0),
    "a 5% minority, 2 of 12 shifted by 2 sd": lambda rng: shifted(rng, 2, 12, 2, 200, 0.05),
    "4 of 12 shifted by 3 sd": lambda rng: shifted(rng, 4, 12, 3),
    "10 of 14 shifted by 1.5 sd": lambda rng: shifted(rng, 10, 14, 1.5),
    "10 of 14 shifted by 3 sd": lambda rng: shifted(rng, 10, 14, 3),
    "noise correlated at 0.64, 2 of 12 shifted by 1.5 sd": correlated,
    "half of 6 columns missing, 2 of 12 shifted by 1.5 sd": incomplete,
    "genotypes, an epistatic pair among 12": genotypes,
    "regression, 2 additive terms among 12": regression,
    "pure noise, every row twice": lambda rng: doubled(rng, "numbers"),
    "the same with 0/1 columns": lambda rng: doubled(rng, "bits"),
}
SLOW_SCENARIOS = {
    "12 weak, mixed effects, a 20% minority, 1,000 rows": lambda rng: (
        ReliefF(),
        *weak_effects(rng),
    ),
    "the same with MultiSURF, 200 query rows": lambda rng: (
        MultiSURF(n_iterations=200),
        *weak_effects(rng),
    ),
    "the same with TuRF, 200 query rows": lambda rng: (
        TuRF(ReliefF(n_iterations=200), step=8),
        *weak_effects(rng),
    ),
}


def one_run(make, n_permutations, seed):
    """Whether any noise was accepted, and the share of the other features that were."""
    warnings.simplefilter("ignore", NearhitWarning)
    rng = np.random.default_rng(seed)
    scorer, X, y, n_true = make(rng)
    test = SelectSignificant(scorer, n_permutations=n_permutations, random_state=rng)
    kept = test.fit(X, y).get_support()
    return kept[n_true:].any(), kept[:n_true].mean() if n_true else np.nan


def real_scenario(folder, name):
    table, (n_rows, n_columns) = pd.read_parquet(folder / "tables" / f"{name}.parquet"), REAL[name]

    def make(rng):
        columns = np.sort(rng.permutation(table.shape[1] - 1)[:n_columns])
        X, y = sample_with_noise(rng, table.iloc[:, [*columns, -1]], n_rows)
        return None, X, y, X.shape[1] - N_NOISE

    return f"{name}, {n_rows:,} × {n_columns or table.shape[1] - 1}", make


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["made_up", "weak", "real"])
    parser.add_argument("--runs", type=int, help="the default is 200, or 100 where runs are slow")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    arguments, scenarios = parser.parse_args(), []
    if "made_up" in arguments.parts:
        scenarios += [(*each, *QUICK) for each in SCENARIOS.items()]
    if "weak" in arguments.parts:
        scenarios += [(*each, *SLOW) for each in SLOW_SCENARIOS.items()]
    if "real" in arguments.parts:
        scenarios += [(*real_scenario(arguments.data, name), *SLOW) for name in REAL]
    print("| Scenario | Runs | Any noise passed | Other features passed |\n|---|---|---|---|")
    for name, make, count, n_permutations in scenarios:
        count, key = arguments.runs or count, zlib.crc32(name.encode())
        runs = (delayed(one_run)(make, n_permutations, [seed, key]) for seed in range(count))
        wrong, power = np.mean(Parallel(arguments.jobs)(runs), axis=0)
        shown = "–" if np.isnan(power) else f"{power:.0%}"
        print(f"| {name} | {count} | {wrong:.1%} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
