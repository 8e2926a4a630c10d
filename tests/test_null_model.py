"""Designs in blocks, Newton's method and the bounds of a test, against plain versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearhit._runtime.workers import forced_backend
from nearhit._stats import design as designs
from nearhit._stats.clusters import Clusters
from nearhit._stats.coded import Coded
from nearhit._stats.cox import Cox
from nearhit._stats.dependence import Independent
from nearhit._stats.design import Design
from nearhit._stats.families import Linear, Logistic, QuasiPoisson
from nearhit._stats.null_model import NullModel
from nearhit._stats.serial import Panel, Serial
from nearhit._stats.sums import sums_by_code

N_ROWS = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["written out", "by level", "by tables"])
def blocks(request, rng, monkeypatch):
    if request.param == "by level":
        monkeypatch.setattr(designs, "_MOST_CELLS_WRITTEN_OUT", 0)
        monkeypatch.setattr(designs, "_CELLS_AT_ONCE", 0)
    monkeypatch.setattr(
        "nearhit._stats.coded._WORTH_A_TABLE", 0 if request.param == "by tables" else np.inf
    )
    if request.param == "by tables":
        monkeypatch.setattr("nearhit._stats.coded._ROWS_AT_ONCE", 250)
    coded = [
        Coded(rng.normal(size=(40, width)), rng.integers(39, size=N_ROWS)) for width in (25, 2)
    ]
    return [np.ones((N_ROWS, 1)), coded[0], rng.normal(size=(N_ROWS, 2)), coded[1]]


def written(blocks):
    return np.hstack([b.by_level[b.codes] if isinstance(b, Coded) else b for b in blocks])


def family_of(kind, signal, rng):
    if kind == "linear":
        values = signal + rng.normal(size=N_ROWS)
        return Linear((values / values.std())[:, None])
    if kind == "counts":
        return QuasiPoisson(1.0 * rng.poisson(np.exp(signal / 2)))
    if kind == "classes":
        return Logistic(np.digitize(signal + rng.logistic(size=N_ROWS), [-1, 1]))
    return Cox(rng.exponential(np.exp(-signal)), rng.random(N_ROWS) < 0.7)


@pytest.mark.parametrize("width", [1, 5])
def test_a_design_multiplies_as_its_matrix_does(blocks, rng, width):
    design, matrix = Design(*blocks[:2]).beside(*blocks[2:]), written(blocks)
    slopes, values = rng.normal(size=(30, width)), rng.normal(size=(width, N_ROWS))
    assert_allclose(design @ slopes, matrix @ slopes, atol=1e-10)
    assert_allclose(values @ design, values @ matrix, atol=1e-10)
    assert_allclose(design.gram, matrix.T @ matrix, atol=1e-10)
    chosen = np.array([29, 0, 3, 2, 26, 27, 3])
    assert_allclose(design.take(chosen, 2.0)[:], 2 * matrix[:, chosen])
    assert_allclose(design[:], matrix)


def test_the_information_of_classes_is_the_sum_over_rows(blocks, rng):
    smaller, matrix = Design(*blocks[:2]), written(blocks)
    fit = family_of("classes", matrix[:, 1], rng).fit(smaller)
    expected = np.einsum("ikm,ia,ib->kamb", fit.weights, matrix, matrix).reshape(60, 60)
    found = fit.extended(fit.information(smaller, smaller), smaller.beside(*blocks[2:]))
    assert_allclose(found, expected, atol=1e-9)


def test_one_pass_gives_the_cross_products_of_nested_designs(blocks):
    first = Design(blocks[0])
    second = first.beside(blocks[1])
    for design in (second.beside(*blocks[2:]), second, first):
        assert_allclose(design.gram, design[:].T @ design[:], atol=1e-10)


def test_rounding_leaves_no_negative_information_in_many_times(rng):
    for n_levels in range(2, 8):
        design = np.eye(n_levels)[rng.integers(n_levels, size=100_000)]
        fit = Cox(rng.exponential(1 + design[:, 0]), rng.random(len(design)) < 0.7).fit(design)
        information = fit.information(design, design)
        assert 0 <= np.linalg.eigvalsh(information)[0] < 1e-9 * information.max()


def test_a_level_of_no_weight_does_not_stall_the_fit(rng):
    """Its step is millions of times too long, and a shorter one would not move the others."""
    levels = np.arange(N_ROWS) % 3
    y = 1 * (rng.random(N_ROWS) < np.array([0.2, 0.7, 0.9])[levels])
    family, design = Logistic(y), np.column_stack([levels == each for each in range(3)]) * 1.0
    fit = family.fit(design, family._at(-60.0 * design[:, 2:]))
    shares = np.bincount(levels, y) / np.bincount(levels)
    assert_allclose(fit.predictor[:3, 0], np.log(shares / (1 - shares)), atol=0.01)


DEPENDENCES = {
    "independent": Independent(N_ROWS),
    "groups": Clusters(np.arange(N_ROWS) // 10, tests_within=True),
    "series": Serial(np.arange(N_ROWS)),
    "panel": Panel(Clusters(np.arange(N_ROWS) // 10, tests_within=True), Serial(np.arange(N_ROWS))),
}


@pytest.mark.parametrize("dependence", DEPENDENCES)
@pytest.mark.parametrize("kind", ["linear", "counts", "classes", "times"])
def test_bounds_cut_short_only_what_is_below_the_least(rng, kind, dependence):
    slow = np.sin(np.arange(N_ROWS) / 15)
    tested = rng.normal(size=(N_ROWS, 2)) + slow[:, None]
    family = family_of(kind, 0.2 * tested[:, 0] + 0.4 * slow, rng)
    null = NullModel(family, np.ones((N_ROWS, 1)), DEPENDENCES[dependence])
    exact = null.test(tested).evidence
    assert exact > 0.5
    assert null.test(tested, least=exact - 0.01).evidence == exact
    for least in exact + np.array([0.01, 1, 10, 1000]):
        assert exact <= null.test(tested, least=least).evidence < least
    assert null.test(tested, enough=exact + 0.01).evidence == exact
    for enough in exact * np.array([0.1, 0.5, 0.99]):
        assert enough <= null.test(tested, enough=enough).evidence <= exact


@pytest.mark.parametrize("dependence", ["independent", "groups"])
@pytest.mark.parametrize("kind", ["linear", "counts", "classes", "times"])
def test_terms_beside_a_model_act_as_part_of_it(blocks, rng, kind, dependence):
    """These filters do not depend on the residuals, so the two ways must agree."""
    tested, matrix = rng.normal(size=(N_ROWS, 2)), written(blocks)
    family, rows = family_of(kind, 0.3 * tested[:, 0] + matrix[:, 1], rng), DEPENDENCES[dependence]
    found = NullModel(family, blocks[0], rows).test(tested, beside=blocks[1:]).with_share()
    expected = NullModel(family, matrix, rows).test(tested).with_share()
    assert_allclose(found, expected, rtol=5e-3)


def test_the_filter_of_a_series_is_least_squares_on_the_means_of_its_past(rng):
    order, series = rng.permutation(101), rng.normal(size=101).cumsum()
    series -= series.mean()
    past = [
        [series[max(i - w, 0) : i].sum() / max(min(i, w), 1) for w in (1, 2, 3, 6)]
        for i in range(101)
    ]
    expected = series - past @ np.linalg.lstsq(past, series)[0]
    values = series[order.argsort(), None]
    found = Serial(order).whitenings(values)[0].apply(values + 5)[order, 0]
    assert_allclose(found, np.append(0, expected[1:]), atol=1e-10)


def in_both_backends(function):
    with forced_backend("numpy"):
        plain = function()
    with forced_backend("compiled"):
        return plain, function()


@pytest.mark.parametrize("width", [0, 1, 3, 4, 9])
@pytest.mark.parametrize("shape", [(N_ROWS,), (3, N_ROWS)])
def test_sums_by_code_have_the_same_bits_in_a_kernel(rng, shape, width):
    codes, values = rng.integers(6, size=shape, dtype=np.uint8), rng.normal(size=(N_ROWS, width))
    plain, compiled = in_both_backends(lambda: sums_by_code(codes, values, 7))
    assert_allclose(plain, np.eye(7)[codes].mT @ values, atol=1e-12)
    assert_array_equal(compiled, plain)


@pytest.mark.parametrize("width", [1, 5, 1100])
@pytest.mark.parametrize("kind", ["short", "walk", "steady pattern", "season"])
def test_a_filter_has_the_same_bits_in_a_kernel(rng, kind, width):
    n_rows = 3 if kind == "short" else N_ROWS
    order, series = rng.permutation(n_rows), rng.normal(size=n_rows)
    if kind == "season":
        series = series.reshape(-1, 100).cumsum(axis=0).ravel()
    else:
        series = series.cumsum() + 9 * (kind == "steady pattern") * (np.arange(n_rows) % 7 == 0)
    (whitening,) = Serial(order).whitenings(series[order.argsort(), None] - series.mean())
    values = rng.normal(size=(width, n_rows)).T
    plain, compiled = in_both_backends(lambda: whitening.apply(values))
    assert_array_equal(compiled, plain)
    assert whitening.apply(series[order.argsort(), None]).std() < 1.3 or kind == "short"
