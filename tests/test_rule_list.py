import numpy as np
import pandas as pd
import pytest
from learner_cases import mixed, monk1, numeric_xor, parity, plain_diffs, plain_shares
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_score

from nearhit import ReliefF, ReliefRuleClassifier, literal_scores


def plain_scores(coverage, is_positive, distances, k=10):
    distances = distances + np.diag(np.full(len(distances), 1e9))
    total = np.zeros(coverage.shape[1])
    for row in np.flatnonzero(is_positive):
        for others, sign in ((~is_positive, 1), (is_positive, -1)):
            shares = plain_shares(distances[[row]][:, others], k)[0]
            total += sign * shares @ (coverage[row] & ~coverage[others])
    return total / is_positive.sum()


def test_literal_scores_follow_the_formula(backend):
    X, y, _ = mixed(missing_share=0)
    coverage = np.c_[X["size"] > 0, X["size"] <= 0, X["colour"] == "red", y == "high", y != "high"]
    expected = plain_scores(coverage, y == "high", plain_diffs(X, X).sum(axis=0))
    assert expected[3:].tolist() == pytest.approx([1, 0])
    for form in (np.asarray, sparse.csr_array, pd.DataFrame, lambda cells: cells * 1.0):
        assert_allclose(
            literal_scores(form(coverage), y, positive="high", X=X, estimator=ReliefF(ramp=False)),
            expected,
            atol=1e-9,
        )
    hamming = (coverage[:, None] != coverage).sum(axis=2)
    found = literal_scores(coverage, y, estimator=ReliefF(n_neighbors=3, scale="range"))
    assert_allclose(found, plain_scores(coverage, y == "mid", hamming, 3), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_rule_starts_with_the_literal_that_scores_highest(seed):
    X, y, _ = mixed(seed=seed, missing_share=0)
    is_rare = y == ["high", "low"][seed % 2]
    literals = {}
    for name in X:
        for value in np.unique(X[name]):
            holds = X[name] == value if isinstance(value, str) else X[name] <= value
            literals[name, value, True], literals[name, value, False] = holds, ~holds
    coverage = np.column_stack(list(literals.values()))
    best = coverage[:, literal_scores(coverage, is_rare, X=X).argmax()]
    first = ReliefRuleClassifier(criterion="relief", max_literals=1, prune=False, smoothing=0)
    first = first.fit(X, is_rare).rules_[0]
    assert (first["rows"], first["precision"]) == pytest.approx((best.sum(), is_rare[best].mean()))


@pytest.mark.parametrize(
    ("coverage", "options", "message"),
    [
        ([[0, 2], [1, 0]], {}, "only True and False"),
        ([[0, np.nan], [1, 0]], {}, "only True and False"),
        ([0, 1], {}, "rows × literals"),
        ([[0], [1]], {"positive": "c"}, "positive is 'c'. Give one of 'a', 'b'"),
        ([[0], [1], [1]], {"X": [[0], [1]]}, "coverage has 3 rows"),
        ([[0], [1]], {"estimator": ReliefF(class_prior=[0.5, 0.5])}, "class_prior"),
    ],
)
def test_bad_coverage_is_refused(coverage, options, message):
    with pytest.raises(ValueError, match=message):
        literal_scores(coverage, ["a", "b"], **options)


@pytest.mark.parametrize("problem", [monk1, parity, numeric_xor])
def test_interactions_are_learned(problem):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(ReliefRuleClassifier(), *problem(), cv=folds).mean() >= 0.95


def test_the_conditions_say_what_the_model_does():
    X, y, _ = mixed(300, missing_share=0)
    X = X.drop(columns=["colour", "shape"])
    model, left = ReliefRuleClassifier().fit(X, y), X
    assert len(model.rules_) > 2
    for rule in model.rules_:
        covered = left.query(" and ".join(rule["conditions"])) if rule["conditions"] else left
        assert len(covered) == rule["rows"]
        assert set(model.predict(covered)) == {rule["prediction"]}
        assert np.mean(y[covered.index] == rule["prediction"]) == pytest.approx(rule["precision"])
        left = left.drop(covered.index)


def test_a_missing_value_or_a_new_category_draws_from_the_whole_column():
    X = pd.DataFrame({"site": ["a"] * 10 + ["b"] * 30})
    model = ReliefRuleClassifier(smoothing=0).fit(X, X.site == "a")
    assert (
        model.export_text() == "if site = a: True (100% of 10 rows)\nelse: False (100% of 30 rows)"
    )
    assert model.predict_proba(pd.DataFrame({"site": [None, "c"]}))[:, 1].tolist() == [0.25, 0.25]


def test_only_categories_of_training_are_named():
    X = pd.DataFrame({"code": pd.Categorical([3] * 10 + [7] * 30)})
    model = ReliefRuleClassifier(smoothing=0).fit(X, X.code == 3)
    assert model.rules_[0]["conditions"] == ["code = 3"]
    assert model.predict_proba(pd.DataFrame({"code": [0, 9]}))[:, 1].tolist() == [0.25, 0.25]


def test_a_rule_may_only_raise_the_probability_of_a_rare_class():
    X, y = np.repeat([[0], [1]], [100, 792], axis=0), np.repeat([1, 0, 1, 0], [30, 70, 2, 790])
    model = ReliefRuleClassifier().fit(X, y)
    assert model.export_text() == "if x0 <= 0.5: 0 (70% of 100 rows)\nelse: 0 (99.7% of 792 rows)"
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [(30 + 2 * 32 / 892) / 102, 2 / 792])
    assert len(ReliefRuleClassifier(min_precision=0.5).fit(X, y).rules_) == 1


def test_pruning_leaves_few_rules_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 6)), rng.integers(0, 2, 300)
    assert len(ReliefRuleClassifier(prune=False).fit(X, y).rules_) > 10
    assert len(ReliefRuleClassifier().fit(X, y).rules_) <= 4
