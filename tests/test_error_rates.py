"""Seeded simulations in which nothing matters, or something plainly does."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import hard_cases, relevance_errors
from nearhit import SelectRelevant
from nearhit._search.search import WEIGHTS, search
from nearhit._search.study import Study

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("nothing_to_compile")]


def at_most(n_trials, rate):
    """A true rate gives more by a chance of one in a thousand."""
    return stats.binom.isf(0.001, n_trials, rate)


def pvalues(make, runs):
    cases = (make(np.random.default_rng(seed)) for seed in range(runs))
    return np.concatenate([SelectRelevant().fit(*each[:2]).pvalues_ for each in cases])


@pytest.mark.parametrize("name", hard_cases.FALSE_FINDS)
def test_a_hard_case_gives_few_false_finds(name):
    assert hard_cases.count_wrong(hard_cases.FALSE_FINDS[name], 10) <= at_most(10, 0.05)


@pytest.mark.parametrize("name", hard_cases.MISSES)
def test_a_hard_case_is_not_missed(name):
    assert hard_cases.count_wrong(hard_cases.MISSES[name], 4) == 0


def test_the_searches_share_alpha():
    found = pvalues(relevance_errors.gaussian(120, 5), 100)
    assert (found <= 0.2).sum() <= at_most(len(found), 0.2)


def shares_of_alpha(make, runs, name):
    """The p-values of one search, before it pays for its share."""
    tables = (make(np.random.default_rng(seed))[:2] for seed in range(runs))
    studies = (Study.of(*table, dependence=None) for table in tables)
    found = [search(study, "auto", 0.05, 0).searches[name].values for study in studies]
    return np.exp(-np.concatenate(found)) * WEIGHTS[name]


def test_a_set_pays_for_those_that_might_have_been_tried():
    found = shares_of_alpha(relevance_errors.gaussian(400, 9), 20, "set")
    assert (found <= 0.2).sum() <= at_most(len(found), 0.2)


def test_the_neighbours_tail_allows_for_rare_values_in_a_rare_class():
    def make(rng):
        return relevance_errors.rare_variants(rng, 300, 60), rng.permutation(300) < 9

    found = shares_of_alpha(make, 25, "neighbors")
    assert (found <= 0.0002).sum() <= at_most(len(found), 0.0002)


def test_many_small_classes_get_the_power_of_the_f_test_and_its_error_rate():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 6000)), rng.permutation(np.minimum(np.arange(60) // 5, 9))
    X[:, :100] += 1.2 * rng.normal(size=(10, 100))[y]
    fitted = SelectRelevant(pairs=None).fit(X, y.astype(str))
    ranks = stats.rankdata(X, axis=0)
    by_f_test = stats.f_oneway(*(ranks[y == each] for each in range(10))).pvalue < 0.05 / 6000
    assert fitted.get_support()[:100].sum() >= 0.8 * by_f_test[:100].sum() > 20
    assert (fitted.pvalues_[100:] <= 0.005).sum() <= at_most(5900, 0.005)


def test_noise_is_not_found_by_neighbours_where_rows_lie_sparsely():
    """Without the check on other neighbours, most runs pass the noise."""
    n_wrong = 0
    for rng in map(np.random.default_rng, range(10)):
        grade = rng.integers(8, size=4000)
        X = np.column_stack([grade, rng.normal(size=(4000, 3)) + np.outer(grade, [0.25, 0, 0])])
        found = SelectRelevant(categorical_features=[0], dependence=None)
        n_wrong += found.fit(X, grade + 0.1 * rng.normal(size=4000)).get_support()[2:].any()
    assert n_wrong <= 2
