"""Estimators to pickle with a release, and what to ask of them afterwards.

With that release installed: python tests/stored_cases.py tests/stored/VERSION
"""

import json
import operator
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import nearhit

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
METHODS = ("transform", "predict", "predict_proba", "export_text", "kneighbors", "get_support")
ATTRIBUTES = ("feature_importances_", "top_features_", "pvalues_", "history_", "changes_")


def table(seed):
    """It has all that the defaults treat specially: an outlier, an ID, a copy, missing values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(60, 2)).round(3), columns=["a", "b"])
    X["kind"] = rng.choice(["x", "y", "z"], 60).astype(object)
    X["day"] = np.datetime64("2024-01-01", "s") + rng.integers(90, size=60) * 86400
    X["row"], X["copy"] = np.arange(60), X["a"]
    number = X["a"] * X["b"] + (X["kind"] == "x")
    X.loc[3, "b"], X.loc[5:12, "b"], X.loc[20:24, "kind"] = 500, np.nan, None
    return X, {"classes": np.where(number > 0.3, "high", "low"), "numbers": number}


def estimators():
    n, steep = nearhit, {"a": (0, 1e-4)}
    own = n.ReliefF(diff={"a": operator.gt, "kind": operator.ne})
    scorers = (n.Relief, n.ReliefF, n.ContextualMerit, n.SURF, n.MultiSURF, n.SWRF, n.MuRelief)
    for_classes = {kind.__name__: kind(3) for kind in scorers} | {
        "ReliefF-options": n.ReliefF(2, ramp=True, missing="pooled", p=2),
        "TuRF": n.TuRF(n_features_to_select=3),
        "VLSRelief": n.VLSRelief(n.MultiSURF(), n_features_to_select=3, subset_size=4),
        "SelectSignificant": n.SelectSignificant(n_permutations=19, alpha=0.2),
        "StreamingRelief": n.StreamingRelief(window=24, n_features_to_select=3),
        "WeightedKNNClassifier": n.WeightedKNNClassifier(),
        "WeightedKNNClassifier-diff": n.WeightedKNNClassifier(own),
        "WeightedKNNClassifier-steep": n.WeightedKNNClassifier(n.ReliefF(ramp=steep)),
        "BackwardSelection": n.BackwardSelection(weighted=True, recompute=True),
        "ReliefTreeClassifier": n.ReliefTreeClassifier(construct=True, prune=False),
        "ReliefRuleClassifier": n.ReliefRuleClassifier(prune=False),
        "ReliefDiscretizer": n.ReliefDiscretizer(alpha=0.9),
    }
    for_numbers = {
        "RReliefF": n.RReliefF(3),
        "IterativeRelief": n.IterativeRelief(n_features_to_select=3),
        "WeightedKNNRegressor": n.WeightedKNNRegressor(),
        "ReliefTreeRegressor": n.ReliefTreeRegressor(construct=True, prune=False),
    }
    return {name: (each, "classes") for name, each in for_classes.items()} | {
        name: (each, "numbers") for name, each in for_numbers.items()
    }


def searches():
    """Those that came with 0.2.0. A better search may refit them differently."""
    return {
        "SelectRelevant": nearhit.SelectRelevant(0.2),
        "SelectMinimal": nearhit.SelectMinimal(3, cv=2),
        "PairFeatures": nearhit.PairFeatures(nearhit.SelectRelevant(0.5)),
    }


def paired_table():
    X = pd.concat([table(seed)[0] for seed in range(4)], ignore_index=True).drop(columns="row")
    return X, (X["a"] > 0) ^ (X["kind"] == "x")


def frames(stored):
    """The tables of a search or of a genome study, as JSON would hold them."""
    names = ("results_", "pairs_", "curve_", "variants", "signals", "pairs", "people")
    found = {name: getattr(stored, name, None) for name in names}
    found = {name: each for name, each in found.items() if isinstance(each, pd.DataFrame)}
    if hasattr(stored, "transform"):
        found["transform"] = stored.transform(paired_table()[0][:5])
    return {
        name: json.loads(frame.head(12).to_json(date_format="iso")) for name, frame in found.items()
    }


def outputs(fitted, target):
    """What it says of new rows, and then what it learns from them."""
    X, targets = table(1)
    found = {name: getattr(fitted, name) for name in ATTRIBUTES if hasattr(fitted, name)}
    for name in METHODS:
        if hasattr(fitted, name):
            found[name] = getattr(fitted, name)(*[X][: name not in ("export_text", "get_support")])
    if isinstance(found.get("transform"), pd.DataFrame):
        found["transform"] = found["transform"].columns
    if hasattr(fitted, "partial_fit"):
        found["continued"] = fitted.partial_fit(X, targets[target]).history_
    elif hasattr(fitted, "top_features_"):
        found["refitted"] = fitted.fit(X, targets[target]).feature_importances_
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def main(folder):
    warnings.simplefilter("ignore", nearhit.NearhitWarning)
    (X, targets), expected = table(0), {}
    folder.mkdir(parents=True, exist_ok=True)
    for name, (estimator, target) in estimators().items():
        stored = pickle.dumps(estimator.fit(X, targets[target]), protocol=4)
        (folder / f"{name}.pickle").write_bytes(stored)
        expected[name] = outputs(pickle.loads(stored), target)
    (folder / "unfitted.pickle").write_bytes(pickle.dumps(nearhit.TuRF(nearhit.ReliefF()), 4))
    genotypes = nearhit.read_plink(EXAMPLES / "study.bed")[0][:20, :10]
    (folder / "Genotypes.pickle").write_bytes(pickle.dumps(genotypes, protocol=4))
    (folder / "outputs.json").write_text(json.dumps(expected) + "\n")
    found = {name: each.fit(*paired_table()) for name, each in searches().items()}
    found["VariantResults"] = nearhit.find_variants(*nearhit.read_plink(EXAMPLES / "study.bed"))
    for name, each in found.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(each, protocol=4))
    tables = {name: frames(each) for name, each in found.items()}
    (folder / "tables.json").write_text(json.dumps(tables) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
