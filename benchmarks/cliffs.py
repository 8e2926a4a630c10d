"""How much longer a fit takes on a table with a blemish than on a Gaussian table of its shape.

    python benchmarks/cliffs.py [known] [worst] [real] [--tables FOLDER] [--only TEXT]
    python benchmarks/cliffs.py search [--seeds 0 100]

Prints Markdown tables. Times are CPU times of ReliefF on one thread, compiled beforehand, and the
best of four. `search` draws tables at random and lists the slowest, and `worst` times the slowest
that it has found.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import nearhit as nh
from nearhit._data import planes
from nearhit._data.genotypes import Genotypes
from nearhit._runtime.workers import forced_backend

SCALES = ({}, {"scale": "range"})
WORST_SEEDS = 10, 55, 66, 15, 51  # of the first 70
LONG = 2  # seconds; a fit that takes so long is not repeated


class Case(NamedTuple):
    """`plain` is the shape of the Gaussian table, and `shared` the options that it gets too."""

    X: np.ndarray
    y: np.ndarray | None = None
    options: dict = {}  # noqa: RUF012
    shared: dict = {}  # noqa: RUF012
    plain: tuple | None = None


def with_bit(X, rng):
    return np.column_stack([X, rng.integers(2, size=len(X))])


def with_value(X, value, where):
    X[where] = value
    return X


def as_packed(calls):
    packed, (n_people, n_variants) = planes.empty_planes(*calls.shape), calls.shape
    planes.store(packed, 0, calls)
    variants = pd.DataFrame({"chromosome": "1", "position": range(n_variants)}).rename(index=str)
    return Genotypes(packed, variants, pd.DataFrame({"IID": range(n_people)}), False)


def known_cases():
    """By name, a function from a generator to a case."""
    n, a = shape = 5000, 40
    nominal = {"categorical_features": "all"}

    def zero_rows(rng):
        return rng.normal(size=(6000, 200)) * (rng.random((6000, 1)) < 0.5)  # zeros of either sign

    def missing(share):
        return lambda r: Case(with_value(r.normal(size=shape), np.nan, r.random(shape) < share))

    def classes(count):
        return lambda r: Case(r.normal(size=(10_000, a)), r.integers(count, size=10_000))

    def weighted(rng, packed=False):
        calls, weights = rng.integers(3, size=(2000, 2000), dtype=np.int8), rng.random(2000)
        if packed:
            return Case(as_packed(calls), options={"feature_weights": weights})
        return Case(calls, options=nominal | {"feature_weights": weights})

    return {
        "Cauchy, and a 0/1 column": lambda r: Case(with_bit(r.standard_cauchy(shape), r)),
        "One value of 10⁴ in each column, and a 0/1 column": lambda r: Case(
            with_bit(with_value(r.normal(size=shape), 1e4, (r.choice(n, a), range(a))), r)
        ),
        "-999 in 3% of cells": lambda r: Case(
            with_value(r.normal(size=shape), -999, r.random(shape) < 0.03)
        ),
        "-999 across 5% of rows": lambda r: Case(
            with_value(r.normal(size=shape), -999, r.random(n) < 0.05)
        ),
        "Half the rows all zero": lambda r: Case(zero_rows(r)),
        "The same, `n_iterations=1000`": lambda r: Case(
            zero_rows(r), shared={"n_iterations": 1000}
        ),
        "20 classes": classes(20),
        "200 classes": classes(200),
        "Categories of 1,000 levels": lambda r: Case(r.integers(1000, size=shape), None, nominal),
        "50% missing": missing(0.5),
        "90% missing": missing(0.9),
        "Ten times the columns of 600 × 20,000": lambda r: Case(
            r.normal(size=(600, 200_000)), plain=(600, 20_000)
        ),
        "Genotypes with unequal weights": weighted,
        "The same, packed as from PLINK": lambda r: weighted(r, packed=True),
    }


COLUMNS = {
    "Gaussian": lambda r, n: r.normal(size=n),
    "uniform": lambda r, n: r.random(n),
    "Cauchy": lambda r, n: r.standard_cauchy(n),
    "lognormal": lambda r, n: r.lognormal(0, 3, n),
    "mostly zero": lambda r, n: r.exponential(size=n) * (r.random(n) < 0.05),
    "counts": lambda r, n: r.poisson(2, n),
    "rounded": lambda r, n: r.normal(size=n).round(1),
    "two clusters": lambda r, n: r.normal(size=n) + 1e4 * r.integers(2, size=n),
    "0/1": lambda r, n: r.integers(2, size=n),
    "rare 0/1": lambda r, n: r.random(n) < 0.01,
    "5 levels": lambda r, n: r.integers(5, size=n),
    "300 levels": lambda r, n: r.zipf(1.5, n) % 300,
}
BLEMISHES = {
    "an outlier a column": lambda r, X: with_value(
        X, 1e6, (r.choice(len(X), X.shape[1]), range(X.shape[1]))
    ),
    "-999 in cells": lambda r, X: with_value(X, -999, r.random(X.shape) < 0.1),
    "-999 in rows": lambda r, X: with_value(X, -999, r.random(len(X)) < 0.1),
    "zero rows": lambda r, X: X * (r.random((len(X), 1)) >= 0.3),
    "repeated rows": lambda r, X: X[r.integers(len(X) // 20, size=len(X))],
    "sorted rows": lambda r, X: X[np.argsort(X[:, 0])],
    "5% missing": lambda r, X: with_value(X, np.nan, r.random(X.shape) < 0.05),
    "40% missing": lambda r, X: with_value(X, np.nan, r.random(X.shape) < 0.4),
    "empty rows": lambda r, X: with_value(X, np.nan, r.random(len(X)) < 0.1),
}


def drawn(seed):
    """A description, and a case of a few kinds of columns with up to two blemishes."""
    rng = np.random.default_rng(seed)
    n, a = [(8000, 10), (5000, 40), (3000, 200), (600, 3000)][rng.integers(4)]
    n, a = np.rint((n, a) * np.random.default_rng([seed, 1]).uniform(0.7, 1.4, 2)).astype(int)
    kinds = rng.choice(list(COLUMNS), rng.integers(1, 4), replace=False)
    chosen = rng.choice(kinds, a, p=rng.dirichlet(np.ones(len(kinds))))
    X = np.column_stack([COLUMNS[kind](rng, n) for kind in chosen]).astype(float)
    blemishes = rng.choice(list(BLEMISHES), rng.integers(3), replace=False)
    for blemish in blemishes:
        X = BLEMISHES[blemish](rng, X)
    n_classes = rng.choice([2, 2, 2, 5])
    y = rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, 2)))
    nominal = {"categorical_features": np.char.endswith(chosen, "levels")}
    parts = [", ".join(np.unique(chosen)), *blemishes, f"{n_classes} classes"]
    name = "; ".join(parts)
    return name, Case(X, y, nominal)


def seconds(*fits, turns=4):
    """Each fit's best time. Turns expose all to the same spells of a shared host's other load."""
    times = []
    while len(times) < turns and (len(times) < 2 or max(times[-1]) < LONG):  # the first may compile
        times.append([])
        for X, y, options in fits:
            start = time.process_time()
            nh.ReliefF(**options).fit(X, y)
            times[-1].append(time.process_time() - start)
    return np.min(times, axis=0)


def two_classes(n_rows):
    return np.random.default_rng(1).integers(2, size=n_rows)


def measure(case, turns=4):
    """The time with the defaults, and for each scale its ratio to the Gaussian table's."""
    y = two_classes(len(case.X)) if case.y is None else case.y
    shape = case.plain or case.X.shape
    plain = np.random.default_rng(0).normal(size=shape), two_classes(shape[0]), case.shared
    fits = [(case.X, y, scale | case.options | case.shared) for scale in SCALES]
    base, *times = seconds(plain, *fits, turns=turns)
    return times[0], np.array(times) / base


def heading():
    print('\n| Table | Shape | Time | Against Gaussian | With `scale="range"` |')
    print("|---" * 5 + "|")


def row(name, shape, found):
    size, ratios = "{:,} × {:,}".format(*shape), " | ".join(f"{r:.1f}×" for r in found[1])
    print(f"| {name} | {size} | {found[0]:.2f} s | {ratios} |", flush=True)


def known(arguments):
    heading()
    for name, make in known_cases().items():
        if arguments.only in name:
            case = make(np.random.default_rng(0))
            row(name, case.X.shape, measure(case))


def worst(arguments):
    heading()
    for name, case in map(drawn, WORST_SEEDS):
        if arguments.only in name:
            row(name[0].upper() + name[1:], case.X.shape, measure(case))


def real(arguments):
    if not arguments.tables.is_dir():
        raise SystemExit(f"There is no folder {arguments.tables}. Name one with --tables.")
    heading()
    for path in sorted(arguments.tables.glob("*.parquet")):
        if arguments.only not in path.stem:
            continue
        table = pd.read_parquet(path)
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        if y.nunique() > 10:  # a number, of which ReliefF gets the two halves
            y = y > y.median()
        row(path.stem, X.shape, measure(Case(X, y)))


def search(arguments):
    found = []
    for seed in range(*arguments.seeds):
        name, case = drawn(seed)
        found.append((f"{seed}: {name}", case.X.shape, measure(case, turns=2)))
    found.sort(key=lambda each: -max(each[2][1]))
    heading()
    for each in found[:20]:
        row(*each)
    half, most = np.quantile([max(each[2][1]) for each in found], [0.5, 0.9])
    print(
        f"\nOf {len(found)} tables, half take under {half:.1f}×, and nine in ten under {most:.1f}×."
    )


def main():
    parts = {part.__name__: part for part in (known, worst, real, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of " + ", ".join(parts))
    parser.add_argument("--tables", type=Path, default=Path("../shared/tables"))
    parser.add_argument("--only", default="", help="the tables whose name holds this")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 100))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with forced_backend("compiled"):
        for name in arguments.parts or ("known", "worst", "real"):
            parts[name](arguments)


if __name__ == "__main__":
    main()
