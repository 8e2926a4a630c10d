"""The learners beside scikit-learn's k-NN, CART and binning. Prints the tables of docs/learners.md.

python benchmarks/learners.py [accuracy] [targets] [speed] [memory] [--data FOLDER]
"""

import argparse
import json
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import nearhit
from nearhit._core.workers import forced_backend
from nearhit._learners.comparison import compare_procedures

ORDINARY = ["credit-a", "vehicle", "heart", "diabetes", "housing", "auto-mpg"]
OTHERS = [
    *["glass", "ionosphere", "iris", "labor", "sonar", "soybean", "vote", "vowel", "wine"],
    *["monk1", "monk2", "monk3", "gametes-epistasis", "gametes-missing"],
    *["abalone", "autoprice", "cpu", "pwlinear", "servo", "wisconsin", "gametes-continuous"],
]


def load(folder, name):
    about = json.loads((folder / "index.json").read_text())[name]
    X = pd.read_csv(folder / f"{name}.csv", na_values="?")
    y = X.pop(about["target"]).to_numpy()
    is_classes = about["task"] == "classification"
    return X.astype(dict.fromkeys(about["nominal"], "category")), y, is_classes


def parity():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1000, 14))).add_prefix("x")
    return X.astype("category"), X.iloc[:, [3, 7, 12]].sum(axis=1).to_numpy() % 2, True


def numeric_xor(cuts=(0.3, 0.65)):
    X = np.random.default_rng(0).random((1000, 10))
    y = (X[:, 2] > cuts[0]) ^ (X[:, 6] > cuts[1])
    return pd.DataFrame(X).add_prefix("x"), y.astype(int), True


def fraction_2():
    X = np.random.default_rng(0).random((1000, 12))
    return pd.DataFrame(X).add_prefix("x"), (X[:, 0] + X[:, 1]) % 1, False


def folds(is_classes, seed=0):
    return (StratifiedKFold if is_classes else KFold)(5, shuffle=True, random_state=seed)


def score(model, X, y, is_classes, repeats=1):
    """Accuracy or R², in points."""
    splits = [folds(is_classes, seed) for seed in range(repeats)]
    return 100 * np.mean([cross_val_score(model, X, y, cv=s, error_score="raise") for s in splits])


def encoded(numbers):
    """What scikit-learn needs in front: a column for each category, and no missing number."""
    return make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(), numbers),
    )


def pruned_cart(y, is_classes, **options):
    tree = (DecisionTreeClassifier if is_classes else DecisionTreeRegressor)(random_state=0)
    alphas = np.array([0, *np.geomspace(3e-4, 0.05, 8)]) * (1 if is_classes else y.var())
    return GridSearchCV(tree.set_params(**options), {"ccp_alpha": alphas}, cv=folds(is_classes))


def models(y, is_classes):
    knn = (KNeighborsClassifier if is_classes else KNeighborsRegressor)(p=1)
    weighted = nearhit.WeightedKNNClassifier if is_classes else nearhit.WeightedKNNRegressor
    tree = nearhit.ReliefTreeClassifier if is_classes else nearhit.ReliefTreeRegressor
    cart = pruned_cart(y, is_classes)
    scorer = nearhit.ReliefF() if is_classes else nearhit.RReliefF()
    bins = KBinsDiscretizer(encode="ordinal", quantile_method="averaged_inverted_cdf")
    return {
        "5-NN": make_pipeline(encoded(MinMaxScaler()), knn),
        "weighted 5-NN": weighted(),
        "backward 1-NN": nearhit.BackwardSelection(scorer),
        "CART": make_pipeline(encoded("passthrough"), cart),
        "tree": tree(),
        "tree, constructs": tree(construct=True),
        "rules": nearhit.ReliefRuleClassifier() if is_classes else None,
        "5 bins, CART": make_pipeline(encoded(bins), cart),
        "Relief's bins, CART": make_pipeline(nearhit.ReliefDiscretizer(scorer), cart),
    }


def show(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def accuracy(folder):
    problems = {name: partial(load, folder, name) for name in ORDINARY + OTHERS}
    problems |= {"3-parity": parity, "numeric XOR": numeric_xor, "Fraction-2": fraction_2}
    problems["numeric XOR, centred"] = partial(numeric_xor, (0.5, 0.5))

    def rows():
        for name, problem in problems.items():
            X, y, is_classes = problem()
            scores = [
                "" if model is None else f"{score(model, X, y, is_classes):.1f}"
                for model in models(y, is_classes).values()
            ]
            yield [name if is_classes else f"{name} (R²)", *scores]

    show(["Table", *models(np.arange(2), True)], rows())


def targets(folder):
    def ordinary():
        for name in ORDINARY:
            X, y, is_classes = load(folder, name)
            both = models(y, is_classes)
            one_hot, tree = (score(both[key], X, y, is_classes, 5) for key in ("CART", "tree"))
            codes = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
            coded = score(pruned_cart(y, is_classes), codes, y, is_classes, 5)
            lead = tree - max(one_hot, coded)
            yield name, f"{one_hot:.1f}", f"{coded:.1f}", f"{tree:.1f}", f"{lead:+.1f}"

    show(["Table", "CART, one-hot", "CART, codes", "tree", "against the better"], ordinary())

    def interactions():
        for name, problem in (("3-parity", parity()), ("numeric XOR", numeric_xor())):
            yield (
                f"{name}, tree of depth 3",
                score(nearhit.ReliefTreeClassifier(max_depth=3), *problem),
            )
            cart = make_pipeline(encoded("passthrough"), pruned_cart(None, True, max_depth=3))
            yield f"{name}, CART of depth 3", score(cart, *problem)
        monk = load(folder, "monk1")
        yield "MONK-1, weighted 1-NN", score(nearhit.WeightedKNNClassifier(n_neighbors=1), *monk)
        yield (
            "MONK-1, backward selection keeps",
            ", ".join(
                f"A{feature + 1}"
                for feature in nearhit.BackwardSelection().fit(*monk[:2]).get_support(True)
            ),
        )
        edges = nearhit.ReliefDiscretizer().fit(*numeric_xor()[:2]).bin_edges_
        cuts = [
            f"x{feature} at {cut:g}" for feature, each in enumerate(edges) for cut in each[1:-1]
        ]
        yield "numeric XOR (x2 at 0.3, x6 at 0.65), all cuts found", ", ".join(cuts)
        rng = np.random.default_rng(0)
        noise = [(rng.random((200, 6)), np.arange(200) % 2) for _ in range(400)]
        cut = [nearhit.ReliefDiscretizer().fit(*table).n_bins_.max() > 1 for table in noise]
        yield "400 tables of noise, % with any cut", 100 * np.mean(cut)

    def compared():
        rng, found = np.random.default_rng(0), []
        for _ in range(10):
            X, y = pd.DataFrame(rng.random((200, 20))), pd.Series(np.arange(200) % 2)
            options = {"n_folds": 5, "quick": False, "p": 1, "seed": 0, "verbose": False}
            found.append(compare_procedures(nearhit.ReliefF(), X, y, name="ReliefF", **options))
        for outcomes in zip(*found, strict=True):
            yield outcomes[0].name, f"{100 * np.mean([each.score for each in outcomes]):.1f}"

    show(["`compare` on 10 tables of noise, 200 × 20", "Accuracy"], compared())
    rows = ((name, r if isinstance(r, str) else f"{r:.1f}") for name, r in interactions())
    show(["Problem", "Result"], rows)


def noisy_xor(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 40))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0) ^ (rng.random(n_rows) < 0.1)
    return X, y.astype(int), X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(0, 0.3, n_rows)


def naive_backward(X, y, recompute):
    """The default `BackwardSelection`, as a loop around scikit-learn's k-NN."""
    knn = KNeighborsClassifier(1, algorithm="brute", p=1)
    X, accuracies = MinMaxScaler().fit_transform(X), np.zeros(X.shape[1])

    def subsets(X, y):
        kept = nearhit.ReliefF().fit(X, y).top_features_
        while len(kept):
            yield kept
            kept = kept[:-1]
            if recompute and len(kept):
                kept = kept[nearhit.ReliefF().fit(X[:, kept], y).top_features_]

    for train, test in folds(True).split(X, y):
        for kept in subsets(X[train], y[train]):
            knn.fit(X[train][:, kept], y[train])
            accuracies[len(kept) - 1] += knn.score(X[test][:, kept], y[test])
    return list(subsets(X, y))[::-1][accuracies.argmax()]


def seconds(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def speed(_):
    X, y, numbers = noisy_xor(5000)
    coin = np.random.default_rng(1).integers(0, 2, len(y))

    def predict(model):
        return lambda: model.fit(X, y).predict(X)

    def fit(model, target=y):
        return lambda: model.fit(X, target)

    brute = KNeighborsClassifier(algorithm="brute", p=1)
    relieff, tree = nearhit.ReliefF(), nearhit.ReliefTreeClassifier()
    jobs = [
        (
            "weighted k-NN, fit and predict",
            predict(nearhit.WeightedKNNClassifier()),
            "scikit-learn's k-NN",
            predict(brute),
            5,
        ),
        (
            "backward selection",
            fit(nearhit.BackwardSelection()),
            "a loop around that k-NN",
            partial(naive_backward, X, y, False),
            1,
        ),
        (
            "backward selection, `recompute`",
            fit(nearhit.BackwardSelection(recompute=True)),
            "that loop, with ReliefF at each size",
            partial(naive_backward, X, y, True),
            1,
        ),
        ("tree, 10% wrong labels", fit(tree), "ReliefF", fit(relieff), 3),
        ("tree, random labels", fit(tree, coin), "ReliefF", fit(relieff, coin), 3),
        (
            "regression tree",
            fit(nearhit.ReliefTreeRegressor(), numbers),
            "RReliefF",
            fit(nearhit.RReliefF(), numbers),
            3,
        ),
    ]
    with forced_backend("compiled"):  # load the kernels
        nearhit.BackwardSelection().fit(X[:500], y[:500]).predict(X[:50])
    relieff.fit(X, y)

    def rows():
        for name, ours, other, theirs, repeats in jobs:
            took, baseline = seconds(ours, repeats), seconds(theirs, repeats)
            yield name, f"{took:.2f} s", other, f"{baseline:.2f} s", f"{took / baseline:.2f}"

    show(["5,000 × 40", "time", "beside", "time", "ratio"], rows())


def memory(_):
    learners = [
        nearhit.WeightedKNNClassifier(),
        nearhit.BackwardSelection(),
        nearhit.ReliefTreeClassifier(max_depth=4),
        nearhit.ReliefDiscretizer(),
        nearhit.ReliefRuleClassifier(),
    ]
    sizes = (2500, 5000, 10000)

    def peak(model, n_rows):
        X, y, _ = noisy_xor(n_rows)
        tracemalloc.start()
        model.fit(X, y)
        (model.predict if hasattr(model, "predict") else model.transform)(X)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{most / 2**20:.0f} MiB"

    with forced_backend("compiled"):
        for model in learners:
            model.fit(*noisy_xor(300)[:2])
        rows = ([f"`{model!r}`", *(peak(model, n) for n in sizes)] for model in learners)
        show(["Peak, 40 features", *(f"{n:,} rows" for n in sizes)], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, targets, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=", ".join(parts))
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name](arguments.data)
