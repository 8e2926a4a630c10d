"""Whether a few columns are enough: how well they predict held-out rows, beside all columns."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

from nearhit._data.levels import levels_of
from nearhit._search.study import Study
from nearhit._search.terms import Screen
from nearhit._stats.cox import Cox, concordance

_MOST_COLUMNS = 200
_N_TREES, _MOST_TREES = 80, 240  # for each class, and for all


class Choice(NamedTuple):
    """The table's features that were chosen on some of the study's rows, and the other rows."""

    features: list[int]
    fitted: np.ndarray
    held_out: np.ndarray


class Accuracy(NamedTuple):
    """That of the chosen columns, and that of `all_columns`, which are in words."""

    measure: str
    of_chosen: float
    of_all: float
    all_columns: str


def accuracy(study: Study, choices: list[Choice]) -> Accuracy | None:
    """By histogram boosting, which has any covariates too. None if the held-out rows are alike."""
    rows = np.concatenate([choice.held_out for choice in choices])
    if not study.outcome.take(rows).varies:
        return None
    with threadpool_limits(1, "openmp"), study.workers.stage("boosting", len(choices)) as advance:
        predictions = []
        for choice in choices:
            lists = choice.features, _all_features(study, choice)
            predictions.append([_predict(study, choice._replace(features=each)) for each in lists])
            advance(1)
    measures, scores = zip(
        *(_score(study, rows, np.concatenate(each)) for each in zip(*predictions, strict=True)),
        strict=True,
    )
    is_wide = len(study.columns) > _MOST_COLUMNS
    words = f"the {_MOST_COLUMNS} strongest columns" if is_wide else "all columns"
    return Accuracy(measures[0], scores[0], scores[1], words)


def _all_features(study: Study, choice: Choice) -> list[int]:
    columns, residuals = study.columns, study.null.fit.residuals[choice.fitted]
    places = np.arange(len(columns))
    if len(columns) > _MOST_COLUMNS:
        gains = [Screen(columns[b], choice.fitted).gains(residuals) for b in columns.blocks(places)]
        places = np.argsort(-np.concatenate(gains), kind="stable")[:_MOST_COLUMNS]
    return np.union1d(columns.features[places], choice.features).astype(np.intp).tolist()


def _cells(study: Study, features: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Rows × columns, and which are categories. A constant comes first, for an empty list."""
    parts, is_nominal = [np.zeros((study.table.n_rows, 1))], [False]
    sources = [(study.table, np.array(features, np.intp))] * bool(features)
    if study.covariates is not None:
        sources.append((study.covariates, np.arange(study.covariates.n_features)))
    for table, own in sources:
        parts.append(np.array(table.storage.cells(own), np.float64))
        if (nominal := table.is_nominal[own]).any():  # of which boosting takes at most 255
            parts[-1][:, nominal] = levels_of(table, own[nominal]).codes.T
        is_nominal += nominal.tolist()
    return np.hstack(parts), np.array(is_nominal)


def _predict(study: Study, choice: Choice) -> np.ndarray:
    (cells, is_nominal), fitted = _cells(study, choice.features), choice.fitted
    is_known = ~np.isnan(cells[fitted]).all(axis=0)
    X, held_out = cells[fitted][:, is_known], cells[choice.held_out][:, is_known]
    values, events, labels = (
        study.outcome.target.values,
        study.outcome.events,
        study.response.labels,
    )
    n_trees = _N_TREES if labels is None else min(_N_TREES, _MOST_TREES // (labels.max() + 1))
    options = {
        "max_iter": n_trees,
        "learning_rate": min(8 / n_trees, 0.3),
        "max_leaf_nodes": int(np.clip(len(fitted) // 150, 4, 31)),
        "min_samples_leaf": int(np.clip(len(fitted) // 25, 2, 20)),
        "l2_regularization": 1.0,
        "early_stopping": False,
        "categorical_features": is_nominal[is_known],
    }
    if labels is not None:
        shares, seen = np.zeros((len(held_out), labels.max() + 1)), np.unique(labels[fitted])
        if len(seen) > 1:
            classifier = HistGradientBoostingClassifier(**options).fit(X, labels[fitted])
            shares[:, seen] = classifier.predict_proba(held_out)
        return shares
    if events is None:
        return HistGradientBoostingRegressor(**options).fit(X, values[fitted]).predict(held_out)
    if not events[fitted].any():
        return np.ones(len(held_out))
    # Proportional hazards are a Poisson model whose exposure is the cumulative baseline hazard.
    expected = Cox(values[fitted], events[fitted]).fit(X[:, :1] + 1).weights[:, 0, 0] + 1e-9
    model = HistGradientBoostingRegressor(loss="poisson", **options | {"learning_rate": 0.05})
    return model.fit(X, events[fitted] / expected, expected).predict(held_out)


def _score(study: Study, rows: np.ndarray, predicted: np.ndarray) -> tuple[str, float]:
    values, events, labels = (
        study.outcome.target.values,
        study.outcome.events,
        study.response.labels,
    )
    if events is not None:
        return "C-index", concordance(values[rows], events[rows], predicted)
    if labels is None:
        return "R²", float(r2_score(values[rows], predicted))
    seen, counts = np.unique(labels[rows], return_counts=True)
    areas = [roc_auc_score(labels[rows] == each, predicted[:, each]) for each in seen]
    return "AUC", float(np.average(areas, weights=counts))
