"""The learners beside their plain counterparts.

python benchmarks/learners.py [accuracy] [small] [interactions] [speed] [--shared FOLDER]
"""

import argparse
import time
import warnings
from pathlib import Path

import learners_baselines as plain
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import nearhit
from nearhit._runtime.workers import forced_backend

WIDE = 100  # features; the slow learners skip wider tables


def knn(is_classes):
    return nearhit.WeightedKNNClassifier() if is_classes else nearhit.WeightedKNNRegressor()


def tree(is_classes, **options):
    return (nearhit.ReliefTreeClassifier if is_classes else nearhit.ReliefTreeRegressor)(**options)


def models(X, is_classes):
    bins = make_pipeline(nearhit.ReliefDiscretizer(), plain.one_hot(), plain.linear(is_classes))
    is_narrow = X.shape[1] <= WIDE
    return {
        "Weighted k-NN": knn(is_classes),
        "Plain k-NN": plain.plain_knn(is_classes, len(X)),
        "LightGBM": plain.lightgbm(is_classes),
        "Tree": tree(is_classes),
        "CART": plain.cart(is_classes),
        "Tree, depth 3": tree(is_classes, max_depth=3),
        "CART, depth 3": plain.cart(is_classes, 3),
        "Backward selection": nearhit.BackwardSelection() if is_narrow else None,
        "Rules": nearhit.ReliefRuleClassifier() if is_narrow and is_classes else None,
        "Relief's bins": bins if is_narrow else None,
        "Quantile bins": plain.quantile_bins(is_classes) if is_narrow else None,
    }


def show(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def show_scores(shared, names):
    def cells(scores):
        return ["" if np.isnan(score) else f"{score:.3f}" for score in scores]

    def rows():
        found = []
        for name in names:
            X, y, is_classes = plain.load(shared, name)
            each = models(X, is_classes).values()
            found.append([np.nan if m is None else plain.score(m, X, y, is_classes) for m in each])
            yield name if is_classes else f"{name} (R²)", *cells(found[-1])
        yield "**Mean**", *cells(np.mean(found, axis=0))

    show(["Table", *models(np.zeros((9, 1)), True)], rows())


def accuracy(shared):
    show_scores(shared, plain.TABLES)


def small(shared):
    show_scores(shared, plain.SMALL)


def interactions(_):
    rng = np.random.default_rng(0)
    bits, numbers = rng.integers(0, 2, (1000, 14)), rng.random((1000, 10))
    problems = {
        "Parity of 3 bits among 14": (bits, bits[:, :3].sum(axis=1) % 2),
        "XOR of 2 numbers among 10": (numbers, (numbers[:, 0] > 0.5) ^ (numbers[:, 1] > 0.5)),
    }
    names = ["Weighted k-NN", "Plain k-NN", "Tree, depth 3", "CART, depth 3", "Rules"]

    def rows():
        for name, (X, y) in problems.items():
            X, folds = pd.DataFrame(X).add_prefix("x"), plain.folds(True)
            scores = (cross_val_score(models(X, True)[key], X, y, cv=folds) for key in names)
            yield name, *(f"{each.mean():.1%}" for each in scores)

    show(["Accuracy", *names], rows())
    noise = [(rng.random((200, 6)), np.arange(200) % 2) for _ in range(400)]
    cut = [nearhit.ReliefDiscretizer().fit(*table).n_bins_.max() > 1 for table in noise]
    print(f"\nOf 400 tables of noise, 200 × 6, the discretiser cut {np.mean(cut):.1%}.")


def seconds(model, X, y, repeats=3):
    """The least CPU time of a fit, and of a prediction for the same rows."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        model.fit(X, y)
        (model.predict if hasattr(model, "predict") else model.transform)(X)
        times.append(time.process_time() - start)
    return min(times)


def jittered(X, y, copies):
    """More rows like these. Exact copies would be each other's neighbours."""
    rng, X = np.random.default_rng(0), pd.concat([X] * copies, ignore_index=True)
    numbers = X.select_dtypes("number")
    X = X.assign(**(numbers * rng.normal(1, 0.02, numbers.shape)))
    return X, np.tile(y, copies) + rng.normal(0, 0.1 * y.std(), len(X))


def speed(shared):
    X, y, _ = plain.load(shared, "bank")
    life, years, _ = plain.load(shared, "life")
    life, years = life[:1333], years[:1333]
    with forced_backend("compiled"):  # load the kernels
        nearhit.BackwardSelection().fit(X[:500], y[:500])
    each = models(X, True)
    pairs = [
        ("Weighted k-NN", "Plain k-NN"),
        ("Backward selection", "Plain k-NN"),
        ("Tree", "CART"),
        ("Rules", "CART"),
    ]

    def rows():
        for ours, theirs in pairs:
            took, other = (seconds(each[key], X, y) for key in (ours, theirs))
            yield f"{ours}, bank", f"{took:.2f} s", theirs, f"{other:.2f} s", f"{took / other:.1f}"
        bins = nearhit.ReliefDiscretizer()
        short, long = seconds(bins, life, years), seconds(bins, *jittered(life, years, 10), 2)
        name = "Discretiser, 13,330 rows like life's"
        yield name, f"{long:.2f} s", "1,333 rows of life", f"{short:.2f} s", f"{long / short:.1f}"

    show(["Fit and predict", "Time", "Beside", "Time", "Ratio"], rows())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, small, interactions, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument(
        "--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name](arguments.shared)
