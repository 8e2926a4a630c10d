import numpy as np
import pytest
from learner_cases import mixed, monk1, plain_diffs, plain_distances, plain_nearest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score

from nearhit import BackwardSelection, ReliefF, RReliefF, TuRF

PROCEDURES = [
    {"weighted": True},
    {"weighted": True, "recompute": True},
    {},
    {"recompute": True},
    {"criterion": "leave_one_out"},
    {"criterion": "single_feature"},
]


@pytest.fixture(scope="module")
def case():
    train, test = mixed(60), mixed(30, seed=1)
    return train, test, plain_diffs(train[0], train[0]), plain_diffs(train[0], test[0])


def plain_score(distances, y, truth):
    score = r2_score if y.dtype.kind == "f" else accuracy_score
    return round(score(truth, plain_nearest(distances, y)), 12)


def leave_one_out(diffs, y, weights, p):
    distances = plain_distances(diffs, weights, p) + np.diag(np.full(len(y), np.inf))
    return plain_score(distances, y, y)


def plain_path(X, y, diffs, p, weighted=False, recompute=False, criterion="relief"):
    """The order of removal, and the weights from all features down to one."""
    scorer, alone = (RReliefF if y.dtype.kind == "f" else ReliefF)(ramp=True), np.eye(X.shape[1])
    kept, order, all_weights = list(range(X.shape[1])), [], []
    scores = scorer.fit(X, y).feature_importances_.copy()
    while kept:
        mask = alone[kept].sum(axis=0)
        if recompute:
            scores[kept] = scorer.fit(X.iloc[:, kept], y).feature_importances_
        elif criterion == "leave_one_out":
            scores[kept] = [-leave_one_out(diffs, y, mask - alone[f], p) for f in kept]
        elif criterion == "single_feature":
            scores[kept] = [leave_one_out(diffs, y, alone[f], p) for f in kept]
        positive = np.maximum(scores, 0) * mask
        all_weights.append(positive if weighted and positive.any() else mask)
        order.append(min(reversed(kept), key=scores.__getitem__))
        kept.remove(order[-1])
    return order, all_weights[::-1]


@pytest.mark.parametrize("options", PROCEDURES, ids=str)
@pytest.mark.parametrize(("target", "p"), [(1, 1), (1, 2), (2, 1)])
def test_each_procedure_matches_a_loop_that_starts_again(case, backend, options, target, p):
    train, test, within, across = case
    X, y = train[0], train[target]
    model = BackwardSelection(n_neighbors=1, scale="range", p=p, cv="leave_one_out", **options)
    model.fit(X, y)
    order, weights = plain_path(X, y, within, p, **options)
    assert model.removal_order_.tolist() == order
    assert_allclose([model.weights_at(size) for size in range(1, 6)], weights, atol=1e-9)
    validation = [leave_one_out(within, y, each, p) for each in weights]
    assert_allclose(model.validation_scores_, validation, atol=1e-9)
    size = np.argmax(validation) + 1
    assert model.transform(X).columns.tolist() == X.columns[sorted(order[-size:])].tolist()
    distances = [plain_distances(across, each, p) for each in weights]
    held_out = [plain_score(each, y, test[target]) for each in distances]
    assert_allclose(model.score_sizes(test[0], test[target]), held_out, atol=1e-9)
    assert model.score(test[0], test[target]) == pytest.approx(held_out[size - 1])
    expected = plain_nearest(distances[size - 1], y).tolist()
    assert model.predict(test[0]).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("options", PROCEDURES[:5], ids=str)
def test_monk1_keeps_exactly_its_three_features(options):
    model = BackwardSelection(**options).fit(*monk1())
    assert model.get_feature_names_out().tolist() == ["a1", "a2", "a5"]
    assert model.validation_scores_[2] == 1


def test_it_is_a_classifier_unless_the_target_is_numeric():
    X, y = load_iris(return_X_y=True)
    assert cross_val_score(BackwardSelection(), X, y, cv=3).min() > 0.85
    model = BackwardSelection().fit(X, y)
    assert is_classifier(model)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    for other in (model.fit(X[:, 1:], X[:, 0]), BackwardSelection(TuRF(RReliefF()))):
        assert is_regressor(other)
        assert not hasattr(other, "predict_proba")


def test_any_splitter_validates():
    X, y, _ = mixed(60, missing_share=0)
    X, splitter = X[["size"]], TimeSeriesSplit(3)
    distances = plain_diffs(X, X)[0]
    right = [plain_nearest(distances[b][:, a], y[a]) == y[b] for a, b in splitter.split(X)]
    for cv in (splitter, list(splitter.split(X))):
        model = BackwardSelection(scale="range", cv=cv).fit(X, y)
        assert_allclose(model.validation_scores_, [np.mean(right)])


def test_groups_stay_together():
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    X, y = rng.random((100, 2))[groups], groups % 2
    assert BackwardSelection().fit(X, y).validation_scores_[-1] > 0.95
    for cv in (5, GroupKFold(3)):
        assert BackwardSelection(cv=cv).fit(X, y, groups).validation_scores_[-1] < 0.65
    with pytest.raises(ValueError, match="to use groups"):
        BackwardSelection(cv="leave_one_out").fit(X, y, groups)


def test_folds_do_not_flatter_noise():
    rng = np.random.default_rng(0)
    tables = [(rng.random((100, 60)), np.arange(100) % 2) for _ in range(8)]
    honest, flattered = (
        np.mean([BackwardSelection(cv=cv).fit(*t).validation_scores_[:20] for t in tables])
        for cv in (5, "leave_one_out")
    )
    assert abs(honest - 0.5) < 0.04
    assert flattered > 0.58


def test_missing_values_do_not_give_the_class_away():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 6)), np.arange(300) % 2
    X[rng.random(X.shape) < 0.6] = np.nan
    assert abs(BackwardSelection().fit(X, y).validation_scores_.mean() - 0.5) < 0.07


def test_threads_and_a_class_of_one_row_change_nothing(backend):
    X, y, _ = mixed(300)
    y[0] = "a"
    one, two = (BackwardSelection(ReliefF(n_jobs=n, ramp=True)).fit(X, y) for n in (1, 2))
    assert_array_equal(one.validation_scores_, two.validation_scores_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "loo"}, "criterion is 'loo'"),
        ({"criterion": "leave_one_out", "weighted": True}, "weighted=False"),
        ({"cv": 1}, "cv is 1"),
        ({"cv": "loo"}, "cv is 'loo'"),
        ({"cv": []}, "training rows and test rows"),
        ({"n_neighbors": "best"}, "n_neighbors is 'best'"),
        ({"recompute": "yes"}, "recompute is 'yes'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        BackwardSelection(**options).fit(*monk1())
