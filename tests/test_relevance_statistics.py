"""The statistics behind `SelectRelevant`, against plain versions, SciPy and statsmodels."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from nearhit import SelectRelevant, interactions
from nearhit._data.levels import Columns, indicators, levels_of
from nearhit._data.preparing import prepare
from nearhit._runtime.workers import Workers
from nearhit._search import scan
from nearhit._search.neighbors import Neighborhood
from nearhit._search.pair_kernel import BLOCK
from nearhit._search.study import Study
from nearhit._stats.clusters import Clusters
from nearhit._stats.cox import Cox
from nearhit._stats.cumulants import Cumulants
from nearhit._stats.dependence import Independent
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.families import Linear, Logistic
from nearhit._stats.multiplicity import holm
from nearhit._stats.null_model import NullModel
from nearhit._stats.outcome import read_outcome
from nearhit._stats.response import Response
from nearhit._stats.tables import beyond_additive


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def sm():
    return pytest.importorskip("statsmodels.api")


def response_for(y):
    return Response.of(
        read_outcome(y, "auto"), None, Independent(len(y)), columns_of(np.eye(len(y), 1))
    )


def columns_of(X):
    return Columns(prepare(X), np.arange(X.shape[1]), Workers())


def statistic(test, df):
    return stats.chi2.isf(np.exp(-test.evidence), df)


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def residuals(design, values):
    return values - design @ np.linalg.lstsq(design, values)[0]


def test_chi2_tail_goes_on_where_p_underflows():
    x, df = np.array([0, 3, 40, 900]), np.array([1, 4, 7, 30])
    assert_allclose(chi2_evidence(x, df), -stats.chi2.logsf(x, df))
    far = np.array([1500.0, 1e5])
    assert_allclose(chi2_evidence(far, 1), -special.log_ndtr(-np.sqrt(far)) - np.log(2), rtol=1e-8)
    assert_allclose(chi2_evidence(far, 4), far / 2 - np.log1p(far / 2), rtol=1e-8)
    assert chi2_evidence(5, 0) == 0


def test_levels_keep_the_order_of_numbers_and_sort_many_categories_by_count():
    few, many = np.resize([7.5, -2, np.nan, 40], 60), np.arange(60.0)[::-1] ** 3
    labels = np.repeat(np.arange(8), [1, 2, 3, 4, 5, 6, 9, 30])
    levels = levels_of(prepare(np.column_stack([few, many, labels]), [2]), np.arange(3))
    assert_array_equal(
        levels.codes, [np.resize([2, 1, 0, 3], 60), np.arange(61, 1, -1) // 2, 8 - labels]
    )
    assert_array_equal(levels.bins[1:], [np.repeat([3, 2, 1], 20), np.minimum(8 - labels, 7)])
    assert_allclose(levels.trend_of_level[0, :4], [0, -1, 0, 1])
    assert_allclose(levels.trend_of_level[1, 1:], stats.norm.ppf(np.arange(1, 60, 2) / 60))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_tables_of_classes_agree_with_scipy(rng, n_classes):
    strata, bins = rng.integers(3, size=(2, 300))
    y = np.where(rng.random(300) < 0.2, (strata + bins) % 2, rng.integers(n_classes, size=300))
    pearson = ratio = df = 0
    for stratum in range(3):
        table = stats.contingency.crosstab(bins[strata == stratum], y[strata == stratum]).count
        found = stats.chi2_contingency(table, correction=False)
        pearson, df = pearson + found.statistic * (1 - 1 / table.sum()), df + found.dof
        ratio += stats.chi2_contingency(table, False, "log-likelihood").statistic
    test = response_for(y).within(strata)(bins, -np.inf)
    assert test.evidence == pytest.approx(-stats.chi2.logsf(min(pearson, ratio), df))


def test_tables_of_numbers_are_an_analysis_of_variance_of_normal_scores(rng):
    bins = rng.integers(4, size=2000)
    y = np.exp(rng.normal(size=2000) + 0.1 * bins)
    scores = stats.norm.ppf((stats.rankdata(y) - 0.5) / 2000)
    scores /= scores.std(ddof=1)
    cells = [scores[bins == each] for each in range(4)]
    expected = sum(len(cell) * cell.mean() ** 2 / max(cell.var(), 1) for cell in cells)
    test = response_for(y).within(0 * bins)(bins, -np.inf)
    assert statistic(test, 3) == pytest.approx(expected, rel=2e-3)


def test_cumulants_of_a_rare_class_are_the_binomial_ones():
    values = (np.arange(1000) < 50) * 1.0
    tail, deviation = Cumulants(values), values.std()
    shares, tilts = np.array([0.01, 0.2, 0.6]), np.array([-2, 0.1, 0.7])
    rates = special.rel_entr(shares, 0.05) + special.rel_entr(1 - shares, 0.95)
    assert_allclose(tail.rate((shares - 0.05) / deviation), rates, rtol=0.02)
    exact = np.log(0.95 + 0.05 * np.exp(tilts / deviation)) - 0.05 * tilts / deviation
    assert_allclose(tail.generating(tilts), exact, rtol=0.02)


@pytest.mark.parametrize("n_rare", [4, 6, 8])
def test_a_rare_variant_in_a_rare_class_gets_no_bold_p_value(n_rare):
    """Pearson's tail is too small by factors of 10**4 to 10**24 here."""
    y, x = np.arange(400) < 20, (np.arange(400) >= 20 - n_rare) & (np.arange(400) < 22)
    exact = stats.fisher_exact(stats.contingency.crosstab(x, y).count).pvalue
    assert exact / 10 < SelectRelevant(dependence=None).fit(x[:, None], y).pvalues_[0] < exact * 10


def test_beyond_additive_is_least_squares(rng):
    first, second, values = (
        rng.integers(3, size=200),
        rng.integers(4, size=200),
        rng.normal(size=200),
    )
    sizes, sums = (np.bincount(4 * first + second, w).reshape(1, 3, 4) for w in (None, values))
    additive = residuals(with_intercept(indicators(first), indicators(second)), values)
    full = residuals(with_intercept(indicators(4 * first + second)), values)
    expected = -stats.chi2.logsf(additive @ additive - full @ full, 6)
    assert chi2_evidence(*beyond_additive(sizes, sums[None])) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_logistic_score_and_ratio_agree_with_statsmodels(rng, sm, share):
    x, tested = rng.normal(size=800), rng.binomial(2, 0.1, (800, 3)) * 1.0
    y = (rng.random(800) < special.expit(special.logit(share) + x + tested[:, 0])).astype(int)
    design = with_intercept(x)
    null, full = (
        sm.GLM(y, each, sm.families.Binomial()).fit() for each in (design, np.c_[design, tested])
    )
    least = min(null.score_test(tested)[0].item(), 2 * (full.llf - null.llf))
    small_sample = 1 + 3 / (4 * null.mu @ (1 - null.mu))
    test = NullModel(Logistic(y), design, Independent(len(y))).test(tested)
    assert statistic(test, 3) == pytest.approx(least / small_sample, rel=1e-3)


def test_multinomial_fit_agrees_with_statsmodels(rng, sm):
    design = with_intercept(rng.normal(size=(500, 2)))
    y = (design @ rng.normal(size=(3, 4)) + rng.gumbel(size=(500, 4))).argmax(axis=1)
    theirs, ours = sm.MNLogit(y, design).fit(disp=False), Logistic(y).fit(design)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-4)
    assert_allclose(ours.predictor, design @ theirs.params, atol=0.01)


def test_cox_fit_agrees_with_statsmodels(rng, sm):
    x = rng.normal(size=(300, 2))
    times, events = np.ceil(10 * rng.exponential(np.exp(-x[:, 0]))), rng.random(300) < 0.7
    theirs = sm.PHReg(times, x, events, ties="breslow").fit()
    ours = Cox(times, events).fit(with_intercept(x))
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-3)
    assert_allclose(
        np.linalg.lstsq(with_intercept(x), ours.predictor)[0][1:, 0], theirs.params, atol=2e-3
    )


def test_times_to_an_event_get_the_log_rank_test(rng):
    x = rng.integers(2, size=1000)
    times, events = rng.exponential(1 + 0.3 * x), rng.random(1000) < 0.5
    samples = [stats.CensoredData.right_censored(times[x == k], ~events[x == k]) for k in (0, 1)]
    found = SelectRelevant().fit(x[:, None], np.rec.fromarrays([events, times])).pvalues_[0]
    ours, theirs = stats.chi2.isf(found, 1), stats.logrank(*samples).statistic ** 2
    assert 0.95 * theirs < ours <= theirs


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_linear_score_is_the_lesser_of_the_plain_one_and_the_sandwich(rng, sm, spread):
    x, tested = rng.normal(size=(2, 3000))
    y = x + 0.1 * tested + rng.normal(size=3000) * (1 + spread * np.abs(tested))
    design = with_intercept(x)
    null, full = sm.OLS(y, design).fit(), sm.OLS(y, np.c_[design, tested]).fit(cov_type="HC0")
    plain = (null.ssr - full.ssr) / null.scale
    test = NullModel(Linear(y[:, None]), design, Independent(len(y))).test(tested[:, None])
    assert statistic(test, 1) == pytest.approx(min(plain, full.tvalues[2] ** 2), rel=5e-3)


def test_one_outlier_alone_in_its_cell_is_no_interaction(rng):
    X, y = np.zeros((400, 2), int), rng.exponential(size=400) * (rng.random(400) < 0.1)
    X[:12, 0], X[11:30, 1], y[:30], y[11] = 1, 1, 0, 9
    assert interactions(None, X, y).loc[0, "p"] > 1 / 400


@pytest.mark.parametrize(("size", "passes"), [(4, False), (12, True)])
def test_a_cell_needs_five_rows_to_show_an_interaction(rng, size, passes):
    X, y = np.zeros((400, 2), int), rng.normal(size=400)
    X[:100, 0], X[100 - size : 200, 1] = 1, 1
    y[100 - size : 100] += 6
    p = interactions(None, X, y).loc[0, "p"]
    assert p < 1e-4 if passes else p == 1


def test_groups_of_equal_rows_count_as_one_row_each(rng):
    x, noise = rng.normal(size=(2, 60))
    y, groups = 0.7 * x + noise, np.arange(60).repeat(5)
    test = NullModel(Linear(y[groups, None]), np.ones((300, 1)), Clusters(groups)).test(
        x[groups, None]
    )
    terms = (x - x.mean()) * (y - y.mean())
    sandwich = terms.sum() ** 2 / (terms @ terms) * 59 / 60
    plain = 299 / 5 * stats.pearsonr(x, y).statistic ** 2
    assert statistic(test, 1) == pytest.approx(min(sandwich, plain), rel=1e-3)


def test_a_pair_gets_the_p_value_of_boost(rng, sm):
    X = rng.binomial(2, 0.4, (3000, 2))
    y = rng.random(3000) < 0.45 + 0.1 * ((X[:, 0] == 1) ^ (X[:, 1] == 1))
    additive = with_intercept(indicators(X[:, 0]), indicators(X[:, 1]))
    cells = with_intercept(indicators(3 * X[:, 0] + X[:, 1]))
    null, full = (sm.Logit(y, design).fit(disp=False).llf for design in (additive, cells))
    found = SelectRelevant().fit(X, y).pairs_.loc[0, "p"]
    assert 0.98 * 2 * (full - null) < stats.chi2.isf(found, 4) <= 2 * (full - null)


def test_trends_follow_logistic_regression_with_covariates(rng, sm):
    ancestry = rng.integers(2, size=1500)
    X = rng.binomial(2, 0.2 + 0.3 * ancestry[:, None], (1500, 12))
    y = rng.random(1500) < special.expit(ancestry - 1 + 0.4 * X[:, 0] - 0.3 * X[:, 1])
    fits = [sm.Logit(y, with_intercept(ancestry, x)).fit(disp=False) for x in X.T]
    results = SelectRelevant().fit(X, y, covariates=ancestry).results_.sort_index()
    z = np.array([fit.tvalues[2] for fit in fits])
    assert_allclose(results["sign"] * stats.norm.isf(results["trend_p"] / 2), z, atol=0.05)


def test_corrections_agree_with_statsmodels(rng):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    X = rng.normal(size=(200, 12))
    fitted = SelectRelevant().fit(X, X[:, :6].sum(axis=1) + 3 * rng.normal(size=200))
    for method, found in (("holm", fitted.fwer_pvalues_), ("fdr_bh", fitted.qvalues_)):
        assert_allclose(found, multitest.multipletests(fitted.pvalues_, method=method)[1])
    assert_allclose(holm(np.array([0.002, 0.001]), 100), [0.198, 0.1])


def test_a_feature_pays_for_each_partner_and_for_the_other_searches(rng):
    X = rng.integers(2, size=(400, 2))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(400) < 0.35)
    X = np.column_stack([X, rng.normal(size=(400, 9))])
    best = SelectRelevant().fit(X, y).results_.loc[0]
    tables = [stats.contingency.crosstab(X[X[:, 1] == k, 0], y[X[:, 1] == k]).count for k in (0, 1)]
    pearson = sum(stats.chi2_contingency(t, False).statistic * (1 - 1 / t.sum()) for t in tables)
    assert (best["search"], best["partners"]) == ("pair", ("x1",))
    assert best["p"] == pytest.approx(stats.chi2.sf(pearson, 2) * 10 / 0.25)
    assert best["effect"] == pytest.approx((pearson - 2) / (399 - 2))


def test_the_contrast_follows_its_definition(rng, backend):
    X = np.unique(rng.integers(3, size=(80, 7)), axis=0)
    n, k, values = len(X), 6, rng.normal(size=(len(X), 1))
    diffs = (X[:, None] != X[None]) * 1.0
    distances = diffs.sum(axis=2) + np.diag(np.full(n, np.inf))
    weights = np.zeros((n, n))
    for i, j in np.ndindex(n, n):
        places = np.flatnonzero(np.sort(distances[i]) == distances[i, j])
        if places[-1] < 4 * k:
            weights[i, j] = np.maximum(k - places - 0.5, 0).mean()
    first, second = np.triu_indices(n, 1)
    weights, diffs = (weights + weights.T)[first, second], diffs[first, second]
    unlike = -values[first, 0] * values[second, 0]
    unlike -= np.average(unlike, weights=weights)
    centred = weights[:, None] * (diffs - np.average(diffs, 0, weights))
    variances = (centred**2).sum(axis=0) * np.average(unlike**2, weights=weights)
    columns = columns_of(X)
    near = Neighborhood(Workers(), columns, np.arange(7), values, k=k, most_rows=n, seed=0)
    assert_allclose(near.contrast(k).z_scores[columns.place], unlike @ centred / variances**0.5)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"), [(70, 300, 2), (2300, 21, 2), (333, 40, 3), (500, 40, 0)]
)
def test_the_pair_kernel_agrees_with_plain_tables(rng, n_rows, n_features, n_classes):
    X = rng.binomial(2, rng.uniform(0.1, 0.6, n_features), (n_rows, n_features))
    X[:, 0], X[:, 1] = 1 + (np.arange(n_rows) > 1), 2 * (np.arange(n_rows) > 3)  # fills a byte
    y = rng.integers(n_classes, size=n_rows) if n_classes else rng.exponential(size=n_rows)
    columns, exact = columns_of(X), response_for(y).tabulator.residuals
    planes = scan.pack(columns, np.arange(n_features), exact, 0.3)
    starts = range(0, n_features, BLOCK)
    found = np.vstack([scan.scan_blocks(planes, (s, starts[i:])) for i, s in enumerate(starts)])

    kinds, values = scan.rounded(exact)
    values, (_, skew, base, rise) = values[kinds], planes.constants
    assert np.corrcoef(values[:, 0], exact[:, 0])[0, 1] > (0.999 if n_classes else 0.93)
    codes = columns[np.arange(n_features)].codes.astype(int)

    def explained(cells):
        sums = np.array([np.bincount(cells, column) for column in values.T])
        return (sums**2 / (np.maximum(np.bincount(cells), 1) + skew * np.abs(sums))).sum()

    own, df = [explained(each) for each in codes], [len(set(each)) - 1 for each in codes]
    expected, given = np.zeros((2, n_features, n_features))
    for i, j in combinations(range(n_features), 2):
        expected[i, j] = explained(4 * codes[i] + codes[j]) - own[i] - own[j]
        expected[i, j] -= base + rise * df[i] * df[j]
    given[*found[:, :2].T.astype(int)] = found[:, 2]
    assert len(found) > n_features
    assert_allclose(given, np.maximum(expected, 0), atol=2e-3)


@pytest.mark.parametrize("seed", range(12))
def test_a_column_that_varies_has_two_bins_or_more(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(500, 40)).round(seed % 3)
    commonest = rng.choice([-9, 0, 9], 40)
    X = np.where(rng.random((500, 40)) < rng.uniform(0.3, 0.999, 40), commonest, values)
    levels, varies = levels_of(prepare(X), np.arange(40)), np.ptp(X, axis=0) > 0
    for bins in (levels.bins, scan.three_levels(levels)):
        assert_array_equal(np.ptp(bins, axis=1) > 0, varies)


def test_a_stratified_cox_fit_and_its_information_agree_with_statsmodels(rng, sm):
    x, strata = rng.normal(size=(300, 2)), rng.integers(3, size=300)
    times, events = np.ceil(10 * rng.weibull(1 + strata) / np.exp(x[:, 0])), rng.random(300) < 0.7
    theirs = sm.PHReg(times, x, events, strata=strata, ties="breslow").fit()
    ours = Cox(times, events, strata).fit(x)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-3)
    assert_allclose(np.linalg.inv(ours.information(x, x)), theirs.cov_params(), rtol=0.01)


@pytest.mark.parametrize(("shape", "n_strata"), [(1, 1), (4, 2)])
def test_a_category_stratifies_where_hazards_cross(rng, shape, n_strata):
    arm = rng.integers(2, size=400)
    y = np.rec.fromarrays([rng.random(400) < 0.8, rng.weibull(np.where(arm, shape, 1)) * (1 + arm)])
    study = Study.of(rng.normal(size=(400, 1)), y, arm)
    assert study.null.family.strata.max() + 1 == n_strata
