from functools import partial

import cases
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import MultiSURF, NearhitWarning, Relief, ReliefF, RReliefF, SelectSignificant, TuRF
from nearhit._scoring.permutations import permuted_scores

NOMINAL = [False, False, False, True, True]


def table(missing_share=0):
    """Feature 0 is strong, 3 is weaker, and the rest is noise."""
    rng = np.random.default_rng(0)
    y = np.arange(45) % 3
    X = np.column_stack([rng.normal(size=(45, 3)), rng.integers(3, size=(45, 2))])
    X[:, 0] += 4 * y
    X[::2, 3] = y[::2]
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("estimator", "plain", "missing_share", "options"),
    [
        (ReliefF, reference.relieff, 0, {}),
        (ReliefF, reference.relieff, 0.2, {}),
        (ReliefF, reference.relieff, 0.2, {"missing": "pooled"}),
        (ReliefF, reference.relieff, 0, {"p": 2}),
        (Relief, reference.relief, 0, {}),
        (RReliefF, reference.rrelieff, 0.1, {"n_neighbors": 12}),
        (MultiSURF, reference.multisurf, 0, {"task": "classification"}),
    ],
)
def test_equals_the_plain_staged_test(backend, estimator, plain, missing_share, options):
    X, y = table(missing_share)
    scorer = estimator(categorical_features=NOMINAL, **options)
    fitted = SelectSignificant(scorer, n_permutations=29).fit(X, y)
    own, family = reference.staged_test(partial(plain, nominal=NOMINAL, **options), X, y, 29)
    assert fitted.n_stages_ > 1
    assert_allclose(fitted.pvalues_, own)
    assert_allclose(fitted.fwer_pvalues_, family)
    ranks = (own[:, None] >= own).sum(axis=1)
    assert_allclose(fitted.qvalues_, [(5 * own / ranks)[own >= p].min() for p in own])


@pytest.mark.parametrize("seed", range(40))
def test_reused_distances_give_the_scores_of_a_fresh_fit(backend, seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, a=6)
    y, held = cases.labels(rng, len(X)), np.arange(6) < seed % 4
    if seed % 2:
        X[:, ~held] = np.nan_to_num(X[:, ~held])
    options = cases.metric_options(rng, nominal) | cases.neighbour_options(rng) | {"p": 1}
    scorer = ReliefF(categorical_features=nominal, **options)
    found = list(permuted_scores(cases.problem_of(scorer, X, y), held, np.array([7])))
    shuffle = np.random.default_rng(7).permutation(len(y))
    expected = reference.relieff(np.where(held, X[shuffle], X), y[shuffle], nominal, **options)
    assert_allclose(found[0], expected[~held], rtol=0, atol=1e-9)


def test_threads_change_nothing(backend):
    one, three = (
        SelectSignificant(ReliefF(n_jobs=n_jobs), n_permutations=49).fit(*table())
        for n_jobs in (1, 3)
    )
    assert_array_equal(one.pvalues_, three.pvalues_)
    assert_array_equal(one.fwer_pvalues_, three.fwer_pvalues_)


@pytest.mark.parametrize("control", ["fwer", "fdr"])
def test_around_a_wrapper_and_with_a_constant_column(control):
    X, y = table()
    X[:, 1] = 7
    scorer = TuRF(ReliefF(categorical_features=NOMINAL), n_features_to_select=1.0)
    fitted = SelectSignificant(scorer, control=control, n_permutations=99).fit(X, y)
    assert fitted.get_support(indices=True).tolist() == [0, 3]
    assert fitted.pvalues_[1] == fitted.fwer_pvalues_[1] == 1


def test_too_few_permutations_are_reported():
    with pytest.warns(NearhitWarning, match="n_permutations=9.*at least 19"):
        assert not SelectSignificant(n_permutations=9).fit(*table()).get_support().any()
    with pytest.warns(NearhitWarning, match="n_permutations=19.*at least 99"):
        SelectSignificant(n_permutations=19, control="fdr").fit(*table())


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"alpha": 5}, "alpha"),
        ({"control": "holm"}, "control"),
        ({"n_permutations": 0}, "n_permutations"),
        ({"estimator": ReliefF(max_time=1)}, "max_time"),
    ],
)
def test_bad_option_is_named(options, name):
    with pytest.raises(ValueError, match=name):
        SelectSignificant(**options).fit(*table())


def test_exactly_the_gametes_pair_is_significant(shared):
    X = pd.read_csv(shared / "data/gametes-epistasis.csv")
    y = X.pop("class")
    fitted = SelectSignificant(ReliefF(categorical_features="all")).fit(X, y)
    assert fitted.get_feature_names_out().tolist() == ["P1", "P2"]
