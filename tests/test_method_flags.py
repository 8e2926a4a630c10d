"""The flags of the wrappers, and costs from a file, give the estimators' own scores."""

import numpy as np
import pandas as pd
import pytest
from command import refusal, scores

from nearhit import IterativeRelief, ReliefF, TuRF, VLSRelief

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 14)).round(3)).add_prefix("f")
Y = pd.Series(np.digitize(X["f0"] + X["f1"], [-0.6, 0.6]), name="y")
COSTS = [[0, 1, 9], [1, 0, 1], [2, 5, 0]]


@pytest.fixture
def file(tmp_path):
    X.join(Y).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def fitted_scores(estimator):
    return pytest.approx(dict(zip(X, estimator.fit(X, Y).feature_importances_, strict=True)))


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("turf --step 2", TuRF(step=2)),
        ("vls --subset-size 0.5 --subsets 7", VLSRelief(subset_size=0.5, n_subsets=7)),
        (
            "iterative --max-iter 4 --learning-rate 0.5 --tol 0.001",
            IterativeRelief(max_iter=4, learning_rate=0.5, tol=0.001),
        ),
    ],
)
def test_wrapper_flags(capsys, file, flags, estimator):
    found = scores(capsys, file, "--method", *flags.split())
    assert found == fitted_scores(estimator)
    assert found != fitted_scores(type(estimator)())


def test_costs_are_matched_by_name_in_any_order(capsys, file):
    path = file.with_name("costs.csv")
    pd.DataFrame(COSTS).iloc[[2, 0, 1], [1, 2, 0]].to_csv(path, index_label="true")
    assert scores(capsys, file, "--cost-matrix", path) == fitted_scores(ReliefF(cost_matrix=COSTS))
    pd.DataFrame(COSTS).to_csv(path, index=False)
    assert "first its name" in refusal(capsys, "rank", file, "--cost-matrix", path)[-1]
