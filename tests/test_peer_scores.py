"""Agreement with CORElearn, Weka and skrebate, where their conventions are ours."""

import json

import numpy as np
import pandas as pd
import pytest
from cases import AS_PUBLISHED

import nearhit


def read(shared, name):
    about = json.loads((shared / "data/index.json").read_text())[name]
    table = pd.read_csv(shared / f"data/{name}.csv", keep_default_na=False, na_values=[""])
    table = table.astype(dict.fromkeys(about["nominal"], "category"))
    return table.drop(columns=about["target"]), table[about["target"]]


def assert_agrees(case, scores, X):
    expected = [case["scores"][name] for name in X.columns]
    about = str({key: value for key, value in case.items() if key != "scores"})
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9, err_msg=about)


@pytest.fixture
def peer_cases(shared):
    return json.loads((shared / "peer-scores.json").read_text())


@pytest.mark.parametrize("estimator", ["Relief", "ReliefF", "RReliefF", "SURF", "MultiSURF"])
@pytest.mark.slow
def test_estimators(shared, peer_cases, backend, estimator):
    chosen = [case for case in peer_cases if case.get("estimator") == estimator]
    assert chosen
    for case in chosen:
        X, y = read(shared, case["dataset"])
        fitted = getattr(nearhit, estimator)(**AS_PUBLISHED | case["options"]).fit(X, y)
        assert_agrees(case, fitted.feature_importances_, X)


BY_RANK = {"n_neighbors": 70, "neighbor_weights": "rank"}
VARIANTS = {
    "ReliefKukar": (nearhit.Relief, {}),
    "ReliefFmerit": (nearhit.ReliefF, BY_RANK | {"merit": True}),
    "ReliefFexpC": (nearhit.ReliefF, BY_RANK | {"cost_rule": "expected"}),
    "ReliefFavgC": (nearhit.ReliefF, BY_RANK | {"cost_rule": "average"}),
    "ReliefFpe": (nearhit.ReliefF, BY_RANK | {"cost_rule": "expected_prior"}),
    "ReliefFpa": (nearhit.ReliefF, BY_RANK | {"cost_rule": "average_prior"}),
}
MYOPIC = {
    "GainRatio": nearhit.metrics.gain_ratio,
    "MyopicReliefF": nearhit.metrics.myopic_relieff,
    "MSEofMean": nearhit.metrics.neg_split_mse,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_corelearn_variants(shared, peer_cases, backend, name):
    chosen = [case for case in peer_cases if case.get("peer_estimator") == name]
    assert chosen
    for case in chosen:
        (estimator, options), settings = VARIANTS[name], case["peer_settings"]
        X, y = read(shared, case["dataset"])
        if classes := settings.get("cost_classes"):
            costs = pd.DataFrame(settings["cost_matrix"], classes, classes)
            options = options | {"cost_matrix": costs.iloc[::-1]}
        fitted = estimator(**AS_PUBLISHED | options | {"ramp": settings["ramp"] or False}).fit(
            X, y.astype(str)
        )
        assert_agrees(case, fitted.feature_importances_, X)


@pytest.mark.parametrize("name", MYOPIC)
def test_myopic_scores(shared, peer_cases, name):
    chosen = [case for case in peer_cases if case.get("peer_estimator") == name]
    assert chosen
    for case in chosen:
        X, y = read(shared, case["dataset"])
        assert_agrees(case, MYOPIC[name](X, y), X)
