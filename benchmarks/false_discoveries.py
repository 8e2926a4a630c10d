"""How often each way of choosing features accepts noise, and how much signal it finds.

    python benchmarks/false_discoveries.py [--runs 500] [--jobs 1]

Every run has 100 rows (200 with a minority), 99 permutations and a nominal family-wise 5%.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed

from nearhit import NearhitWarning, ReliefF, RReliefF, SelectSignificant
from nearhit._analysis.permutations import permuted_scores
from nearhit._analysis.significance import _pvalues
from nearhit._core.workers import Workers
from nearhit.metrics import chebyshev_threshold

ALPHA, PERMUTATIONS = 0.05, 99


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
}


def one_run(scenario, seed):
    """For each way: whether any noise was accepted, and the share of true features found."""
    warnings.simplefilter("ignore", NearhitWarning)
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario)])
    scorer, X, y, n_true = SCENARIOS[scenario](rng)
    staged = SelectSignificant(scorer, n_permutations=PERMUTATIONS, random_state=rng).fit(X, y)
    scores, nothing_held = staged.feature_importances_, np.zeros(X.shape[1], bool)
    seeds = rng.integers(2**63, size=PERMUTATIONS)
    null = permuted_scores(scorer, scorer._prepare(X, y), nothing_held, seeds, Workers(), "")
    choices = (
        staged.get_support(),
        _pvalues(scores, null)[1] <= ALPHA,
        scores >= chebyshev_threshold(len(y), ALPHA),
    )
    return [(kept[n_true:].any(), kept[:n_true].mean() if n_true else np.nan) for kept in choices]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    print("Runs with any false discovery / power\n")
    print("| Scenario | Staged | Labels permuted | Bound |\n|---|---|---|---|")
    for scenario in SCENARIOS:
        runs = (delayed(one_run)(scenario, seed) for seed in range(arguments.runs))
        means = np.mean(Parallel(arguments.jobs)(runs), axis=0)
        cells = [
            f"{wrong:.1%} / {'–' if np.isnan(power) else f'{power:.0%}'}" for wrong, power in means
        ]
        print("| " + " | ".join([scenario, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
