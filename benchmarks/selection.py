"""How well a few chosen columns predict held-out rows, beside other selectors, and in what time.

python benchmarks/selection.py ../shared [--only accuracy speed cases] [--tables NAME ...]
"""

import learners_baselines as baselines
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

import nearhit

SIZES = (5, 10)
MOST_ROWS = 1500


def splits(shared, name, count):
    """Training rows, which choose the columns and fit the judge, and held-out rows."""
    X, y, is_classes = baselines.load(shared, name, most_rows=6000)
    for seed in range(count):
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


def task(is_classes):
    return "classification" if is_classes else "regression"


def by_minimal(X, y, is_classes):
    return nearhit.SelectMinimal(max(SIZES)).fit(X, y).top_features_


def by_relieff(X, y, is_classes):
    return (nearhit.ReliefF if is_classes else nearhit.RReliefF)().fit(X, y).top_features_


SELECTORS = {
    "`SelectMinimal`": by_minimal,
    "ReliefF": by_relieff,
    "F-test": lambda *data: np.argsort(-f_values(*data), kind="stable"),
    "mRMR": by_mrmr,
    "Boruta": by_boruta,
    "LightGBM": by_lightgbm,
}
