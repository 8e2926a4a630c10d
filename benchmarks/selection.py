"""How well a few chosen columns predict held-out rows, beside other selectors, and in what time.

python benchmarks/selection.py ../shared [--only accuracy speed cases memory] [--tables NAME ...]
                                         [--no-peers]
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import learners_baselines as baselines
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from threadpoolctl import threadpool_limits

import nearhit

SIZES = (5, 10)
MOST_ROWS = 1500


def splits(shared, name):
    """Training rows, which choose the columns and fit the judge, and held-out rows."""
    X, y, is_classes = baselines.load(shared, name, most_rows=6000)
    for seed in range(100, 106 if len(X) < 300 else 102):
        size, strata = min(MOST_ROWS, 2 * len(X) // 3), y if is_classes else None
        parts = train_test_split(X, y, train_size=size, stratify=strata, random_state=seed)
        yield *parts, is_classes


def numbers(X):
    """For the peers and the forest: categories as codes, and medians for missing numbers."""
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    X = pd.DataFrame({name: codes.get(name, X[name]) for name in X}).astype(float)
    return X.fillna(X.median()).fillna(0).to_numpy()


def forest(is_classes, **options):
    kind = RandomForestClassifier if is_classes else RandomForestRegressor
    return kind(**{"min_samples_leaf": 2, "random_state": 0, **options})


def judge_by_forest(X, X_test, y, y_test, is_classes):
    model = forest(is_classes).fit(numbers(X), y)
    return get_scorer(baselines.scoring(is_classes))(model, numbers(X_test), y_test)


def judge_by_line(X, X_test, y, y_test, is_classes):
    encoded = baselines.encoded(QuantileTransformer(n_quantiles=min(100, len(X))))
    model = make_pipeline(encoded, baselines.linear(is_classes)).fit(X, y)
    return get_scorer(baselines.scoring(is_classes))(model, X_test, y_test)


def f_values(X, y, is_classes):
    return np.nan_to_num((f_classif if is_classes else f_regression)(numbers(X), y)[0])


def by_mrmr(X, y, is_classes):
    """The F-value over the mean correlation with those chosen, as the mrmr package has it."""
    relevance, cells = f_values(X, y, is_classes), numbers(X)
    cells = np.nan_to_num((cells - cells.mean(axis=0)) / cells.std(axis=0))
    chosen, redundancy = [], np.zeros(len(relevance))
    while len(chosen) < min(max(SIZES), len(relevance)):
        merit = relevance / (redundancy / len(chosen) if chosen else 1)
        merit[chosen] = -1
        chosen.append(merit.argmax())
        redundancy += np.maximum(np.abs(cells[:, chosen[-1]] @ cells) / len(cells), 0.001)
    return np.array(chosen)


def by_boruta(X, y, is_classes):
    """Its ranks, with ties in the order of the mean importance."""
    from boruta import BorutaPy

    found = BorutaPy(forest(is_classes, max_depth=7), n_estimators=50, max_iter=20, random_state=0)
    found.fit(numbers(X), y)
    return np.lexsort((-np.nanmean(found.importance_history_[1:], axis=0), found.ranking_))


def by_lightgbm(X, y, is_classes):
    booster = baselines.lightgbm(is_classes).fit(X, y)[-1].booster_
    return np.argsort(-booster.feature_importance("gain"), kind="stable")


def by_minimal(X, y, is_classes):
    return nearhit.SelectMinimal(max(SIZES)).fit(X, y).top_features_


def by_relieff(X, y, is_classes, **options):
    return (nearhit.ReliefF if is_classes else nearhit.RReliefF)(**options).fit(X, y).top_features_


def by_backward(X, y, is_classes):
    scorer = (nearhit.ReliefF if is_classes else nearhit.RReliefF)()
    return nearhit.BackwardSelection(scorer).fit(X, y).removal_order_[::-1]


SELECTORS = {
    "`SelectMinimal`": by_minimal,
    "ReliefF": by_relieff,
    "ReliefF by ranks": lambda *data: by_relieff(*data, scale="rank"),
    "F-test": lambda *data: np.argsort(-f_values(*data), kind="stable"),
    "mRMR": by_mrmr,
    "Boruta": by_boruta,
    "LightGBM": by_lightgbm,
    "`BackwardSelection`": by_backward,
}


JUDGES = {"A forest": judge_by_forest, "A linear model": judge_by_line}


def show(titles, rows):
    for cells in [titles, ["---"] * len(titles), *rows]:
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def accuracy(shared, tables):
    """The mean over 5 and 10 columns, and over splits, of which a short table gets more."""
    records = []
    for name in tables:
        for X, X_test, y, y_test, is_classes in splits(shared, name):
            for selector, choose in SELECTORS.items():
                order = choose(X, y, is_classes)
                for size, (title, judge) in itertools.product(SIZES, JUDGES.items()):
                    kept = np.sort(order[:size])
                    score = judge(X.iloc[:, kept], X_test.iloc[:, kept], y, y_test, is_classes)
                    records.append((title, name, selector, size, score))
    scores = pd.DataFrame(records, columns=["judge", "table", "selector", "size", "score"])
    for title, part in scores.groupby("judge"):
        means = part.pivot_table("score", "table", "selector").loc[tables, list(SELECTORS)]
        means.loc["Mean"] = means.mean()
        rows = [[name, *map("{:.3f}".format, row)] for name, row in means.iterrows()]
        show([title, *SELECTORS], rows)
    ours = scores.query("table == 'madelon' and judge == 'A forest' and size == 10")
    if len(ours):
        print(
            "Ten columns of madelon:", ours.groupby("selector")["score"].mean().round(3).to_dict()
        )


def seconds(function, *data):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        function(*data)
        times.append(time.perf_counter() - start)
    return min(times)


def speed(shared, tables):
    rows = []
    for name in tables:
        X, _, y, _, is_classes = next(splits(shared, name))
        ours = seconds(by_minimal, X, y, is_classes)
        theirs = seconds(baselines.lightgbm(is_classes).fit, X, y)
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}"
        rows.append([name, shape, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}"])
    show(["Table", "Size", "Choosing ten", "One LightGBM fit", "Ratio"], rows)


def noise(rng, n_rows, n_features):
    return rng.normal(size=(n_rows, n_features)), rng.integers(2, size=n_rows), set()


def skewed_noise(rng):
    return rng.binomial(2, 0.1, (300, 40)), rng.lognormal(size=300), set()


def with_copies(rng):
    X = rng.normal(size=(600, 20))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=600)
    return np.c_[X, X[:, 0], X[:, [0, 0]] + [0.3, 0.6] * rng.normal(size=(600, 2))], y, {0, 1}


def xor(rng, is_numeric):
    X = rng.random((1000, 50))
    return X if is_numeric else X > 0.5, (X[:, :3] > 0.5).sum(axis=1) % 2, {0, 1, 2}


CASES = {
    "Noise, 60 × 500": (lambda rng: noise(rng, 60, 500), 200),
    "Noise, 300 × 30": (lambda rng: noise(rng, 300, 30), 100),
    "Skewed noise, 300 × 40": (skewed_noise, 100),
    "Two effects and three copies, 600 × 23": (with_copies, 40),
    "XOR of three bits, 1,000 × 50": (lambda rng: xor(rng, False), 20),
    "XOR of three numbers, 1,000 × 50": (lambda rng: xor(rng, True), 20),
}


def cases(*_):
    rows = []
    for title, (draw, n_runs) in CASES.items():
        n_whole = n_exact = 0
        for seed in range(n_runs):
            X, y, true = draw(np.random.default_rng(seed))
            kept = set(nearhit.SelectMinimal().fit(X, y).top_features_.tolist())
            n_whole, n_exact = n_whole + (true <= kept), n_exact + (true == kept)
        rows.append([title, str(n_runs), str(n_whole) if true else "–", str(n_exact)])
    show(["Problem", "Runs", "Keeps the true features", "Keeps no other"], rows)


def memory(*_):
    """The peak of the whole process, so this part must come first. The units are Linux's."""
    import resource

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((5000, 3000), np.float32)).add_prefix("x")
    names = nearhit.select(
        X, (X["x0"] + X["x1"] * X["x2"] + rng.normal(size=5000)).to_numpy()
    ).names
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Of 5,000 × 3,000, select keeps {', '.join(names)}, with a peak of {peak:,.0f} MB.\n")


def main():
    parts = {"memory": memory, "accuracy": accuracy, "speed": speed, "cases": cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds tables/ and data/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--tables", nargs="+", default=baselines.TABLES)
    parser.add_argument("--no-peers", action="store_true")
    given = parser.parse_args()
    for name in list(SELECTORS)[1:] if given.no_peers else ():
        del SELECTORS[name]
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in given.only:
            parts[part](given.shared, given.tables)


if __name__ == "__main__":
    main()
