"""Agreement with CORElearn, Weka and skrebate, where their conventions are ours."""

import json

import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize("estimator", ["Relief", "ReliefF", "RReliefF"])
def test_estimators(shared, peer_cases, route, estimator):
    chosen = [case for case in peer_cases if case.get("estimator") == estimator]
    chosen = [case for case in chosen if case["options"].get("n_neighbors") != "best"]
    assert chosen
    for case in chosen:
        X, y = read(shared, case["dataset"])
        fitted = getattr(nearhit, estimator)(**case["options"]).fit(X, y)
        assert_agrees(case, fitted.feature_importances_, X)
