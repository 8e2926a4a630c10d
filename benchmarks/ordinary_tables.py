"""Made-up tables with the blemishes of real ones, and real tables with noise columns added.

Each made-up table comes as X, y and the number of true features, which stand first.
"""

import numpy as np
import pandas as pd

N = 1000


def _table(rng, true, n_noise, category=False):
    X = pd.DataFrame(np.column_stack([true, rng.random((N, n_noise))])).add_prefix("x")
    return X.assign(category=pd.Categorical(rng.integers(5, size=N))) if category else X


def _flipped(rng, bits, share):
    return bits ^ (rng.random(N) < share)


def binary(rng):
    y = rng.random(N) < 0.5
    return _table(rng, _flipped(rng, y, 0.15), 4), y, 1


def binary_for_a_number(rng):
    bit = rng.random(N) < 0.5
    return _table(rng, bit, 4), bit + 0.1 * rng.normal(size=N), 1


def few_positives(rng):
    y = rng.random(N) < 0.05
    return _table(rng, rng.normal(size=N) + 1.5 * y, 8, category=True), y, 1


def wild_cell(rng, category=False):
    y = rng.random(N) < 0.5
    true = rng.normal(10, 1, N) + y
    true[rng.integers(N)] *= 100
    return _table(rng, true, 8, category), y, 1


def code_for_missing(rng):
    y = rng.random(N) < 0.5
    return _table(rng, np.where(rng.random(N) < 0.03, -999, rng.normal(size=N) + y), 8), y, 1


def wild_target(rng):
    true = rng.random(N)
    y = 10 + true + 0.2 * rng.normal(size=N)
    y[rng.integers(N)] *= 100
    return _table(rng, true, 8), y, 1


def xor(rng, order):
    true = rng.random((N, order))
    return _table(rng, true, 8, category=True), (true > 0.5).sum(axis=1) % 2, order


def copies(rng):
    true = rng.random(N)
    return _table(rng, np.tile(true, (10, 1)).T, 8), _flipped(rng, true > 0.5, 0.15), 10


def mostly_empty_category(rng):
    y = rng.random(N) < 0.5
    category = np.where(rng.random(N) < 0.95, np.nan, rng.integers(5, size=N))
    return _table(rng, rng.normal(size=N) + y, 4).assign(category=pd.Categorical(category)), y, 1


def row_number(rng):
    y = np.arange(N) < N / 2
    return _table(rng, rng.normal(size=N) + y, 4).assign(number=np.arange(N)), y, 1


MADE_UP = {
    "A 0/1 column agrees with the class 85% of the time": binary,
    "A 0/1 column explains 96% of a numeric target": binary_for_a_number,
    "5% positives, and a noise category": few_positives,
    "One cell of the true feature is 100 times too large": wild_cell,
    "The same, with a noise category": lambda rng: wild_cell(rng, category=True),
    "3% of the true feature is -999": code_for_missing,
    "One value of the target is 100 times too large": wild_target,
    "XOR of two numbers, and a noise category": lambda rng: xor(rng, 2),
    "XOR of three numbers, and a noise category": lambda rng: xor(rng, 3),
    "Ten copies of the true feature": copies,
    "A noise category that is 95% empty": mostly_empty_category,
    "A row number, in a table sorted by class": row_number,
}
N_NOISE = 6


def with_noise(rng, X):
    """Categories of 2, 5 and 20 values, uniform and log-normal numbers, and a shuffled column."""
    n = len(X)
    noise = {f"noise_{k}": pd.Categorical(rng.integers(k, size=n)) for k in (2, 5, 20)}
    noise |= {"noise_uniform": rng.random(n), "noise_lognormal": rng.lognormal(size=n)}
    noise["noise_shuffled"] = X.iloc[rng.permutation(n), rng.integers(X.shape[1])].array
    return pd.concat([X, pd.DataFrame(noise, X.index)], axis=1)


def sample_with_noise(rng, table, n_rows):
    rows = table.iloc[rng.permutation(len(table))[:n_rows]]
    return with_noise(rng, rows.iloc[:, :-1]), rows.iloc[:, -1]


def weak_effects(rng):
    """Twelve correlated effects, each weak beside the others, on a 20% minority; then noise."""
    hidden = 0.9 * rng.normal(size=(N, 1)) + 0.44 * rng.normal(size=(N, 12))
    risk = hidden.mean(axis=1) + 0.65 * rng.normal(size=N)
    X = pd.DataFrame(hidden).add_prefix("x")
    for name, n_values in zip(X.columns, (2, 2, 2, 2, 2, 3, 3, 3, 4), strict=False):
        X[name] = pd.qcut(X[name], n_values, labels=False).astype("category")
    return with_noise(rng, X), risk > np.quantile(risk, 0.8), 12
