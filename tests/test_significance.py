from functools import partial
from itertools import count

import cases
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.ordinary_tables import sample_with_noise, weak_effects
from nearhit import MultiSURF, NearhitWarning, Relief, ReliefF, RReliefF, SelectSignificant, TuRF
from nearhit._relief.permutation.confirmation import confirm
from nearhit._relief.permutation.stages import run_stages
from nearhit._relief.scoring.permutations import permuted_scores
from nearhit._runtime.workers import Workers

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
        (ReliefF, reference.relieff, 0.2, {"missing": "class"}),
        (ReliefF, reference.relieff, 0.2, {}),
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
    problem = cases.problem_of(scorer, X, y)
    staged = run_stages(problem, problem.scores(), 29, np.random.default_rng(0))
    assert_allclose(staged.pvalues, own)
    assert_allclose(staged.family, np.maximum(family, own))
    assert (fitted.fwer_pvalues_ >= fitted.pvalues_).all() and (fitted.pvalues_ >= own).all()
    assert_array_equal(fitted.pvalues_[own > 0.05], own[own > 0.05])
    found = fitted.pvalues_
    ranks = (found[:, None] >= found).sum(axis=1)
    assert_allclose(fitted.qvalues_, [(5 * found / ranks)[found >= p].min() for p in found])


@pytest.mark.parametrize("feature", [1, 4])
def test_a_confirmation_is_the_plain_test_of_one_permuted_column(backend, feature):
    """The reference scores it with weight 0, in a table that holds 111 permutations of it."""
    X, y = table(0.1)
    problem = cases.problem_of(ReliefF(categorical_features=NOMINAL), X, y)
    found = confirm(problem, np.array([feature]), 0, np.random.default_rng(0)).near
    rng = np.random.default_rng(np.random.default_rng(0).integers(2**63))
    orders = rng.permuted(np.broadcast_to(np.arange(45), (111, 45)), axis=1)
    columns = np.column_stack([X[:, feature], X[orders.T, feature]])
    weights, nominal = np.r_[np.arange(5) != feature, np.zeros(112)], [NOMINAL[feature]] * 112
    wide = np.hstack([X, columns])
    scores = reference.relieff(wide, y, NOMINAL + nominal, feature_weights=weights, scale="range")[
        5:
    ]
    assert found == pytest.approx((scores >= scores[0] - 1e-11).mean())


@pytest.mark.slow
def test_noise_that_weak_effects_lift_does_not_pass():
    """The stages alone pass it, and confirming it alone does not."""
    by_stages = confirmed = 0
    scorer = ReliefF(scale="range", ramp=True)  # by default, near copies would weigh too little
    for seed in range(6):
        X, y, n_true = weak_effects(np.random.default_rng(seed))
        problem = cases.problem_of(scorer, X, y)
        staged = run_stages(problem, problem.scores(), 39, np.random.default_rng(0))
        by_stages += (staged.family[n_true:] <= 0.05).any()
        test = SelectSignificant(scorer, n_permutations=39)
        confirmed += test.fit(X, y).get_support()[n_true:].any()
    assert by_stages >= 3 and confirmed <= 1


@pytest.mark.parametrize("kind", ["numbers", "bits", "numbered"])
def test_repeated_rows_count_once(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 8)), rng.integers(2, size=60)
    X = X > 0 if kind == "bits" else X
    # Some rows of bits are also equal by chance. The first ones stay, so append the repeats.
    rows = np.arange(60)
    rows = np.tile(rows, 2) if kind == "bits" else rows.repeat(rng.integers(1, 4, size=60))
    repeated, labels = X[rows], y[rows]
    if kind == "numbered":
        repeated = np.column_stack([repeated, np.arange(len(labels))])
    fitted, plain = (
        SelectSignificant(n_permutations=39).fit(*d) for d in ((repeated, labels), (X, y))
    )
    assert fitted.n_repeated_rows_ == len(labels) - 60
    assert_allclose(fitted.pvalues_[:8], plain.pvalues_)


def test_rows_that_are_equal_by_chance_all_count():
    levels = pd.DataFrame(np.random.default_rng(0).integers(4, size=(500, 3)), dtype=str)
    for X in (levels, pd.get_dummies(levels), pd.get_dummies(levels.isin(["1"]).astype(str))):
        fitted = SelectSignificant(n_permutations=19).fit(X, levels[0] == "1")
        assert fitted.n_repeated_rows_ == 0


def test_fdr_takes_enough_permutations_for_a_lone_feature():
    X = np.random.default_rng(0).normal(size=(40, 60))
    X[:, 7] = np.arange(40) % 2
    fitted = SelectSignificant(ReliefF(ramp=False), control="fdr").fit(X, X[:, 7])
    assert fitted.get_support(indices=True).tolist() == [7]
    assert fitted.n_permutations_ == 1199


def test_a_slow_step_shows_its_time_left_in_a_log(monkeypatch, capsys):
    for seconds, expected in ((0.01, ""), (2, "nearhit: permuting 4%, about 0:03:12 left")):
        monkeypatch.setattr("nearhit._runtime.progress.monotonic", count(0, seconds).__next__)
        with Workers(verbose="auto").stage("permuting", 100) as advance:
            for _ in range(100):
                advance(1)
        assert capsys.readouterr().err.partition("\n")[0] == expected


@pytest.mark.parametrize("seed", range(40))
def test_reused_distances_give_the_scores_of_a_fresh_fit(backend, seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, a=6)
    y, held = cases.labels(rng, len(X)), np.arange(6) < seed % 4
    if seed % 2:
        X[:, ~held] = np.nan_to_num(X[:, ~held])
    options = cases.metric_options(rng, nominal) | cases.neighbour_options(rng) | {"p": 1}
    held[5] = held[0] and np.array_equal(X[:, 0], X[:, 5], equal_nan=True)  # copies go together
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


@pytest.mark.slow
def test_exactly_the_gametes_pair_is_significant(shared):
    X = pd.read_csv(shared / "data/gametes-epistasis.csv")
    y = X.pop("class")
    fitted = SelectSignificant(ReliefF(categorical_features="all")).fit(X, y)
    assert fitted.get_feature_names_out().tolist() == ["P1", "P2"]


@pytest.mark.slow
def test_on_telco_contract_and_tenure_pass_and_noise_does_not(shared):
    table = pd.read_parquet(shared / "tables/telco.parquet")
    X, y = sample_with_noise(np.random.default_rng(0), table, 1500)
    passed = SelectSignificant(n_permutations=99).fit(X, y).get_feature_names_out().tolist()
    assert {"Contract", "tenure"} <= set(passed)
    assert not [name for name in passed if name.startswith("noise") or name == "gender"]
