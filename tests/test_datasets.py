import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import ReliefF, datasets

every_generator = pytest.mark.parametrize(
    "make", [getattr(datasets, name) for name in datasets.__all__], ids=datasets.__all__
)


@pytest.mark.parametrize(
    ("name", "options", "n_own", "bounds", "target"),
    [
        ("bool_simple", {}, 4, (0, 1), lambda a, b, c, d: a != b or c == d == 1),
        ("parity", {"n_important": 3}, 3, (0, 1), lambda a, b, c: a ^ b ^ c),
        ("modulo", {"modulus": 7, "n_important": 3}, 3, (0, 6), lambda *a: sum(a) % 7),
        ("modulo", {"task": "regression"}, 2, (0, 4), lambda a, b: (a + b) % 5),
        ("lin_inc", {"n_important": 3}, 3, (0, 1), lambda a, b, c: a + 2 * b + 3 * c),
        ("lin_eq", {"n_important": 4}, 4, (0, 1), lambda *a: sum(a)),
        ("fraction", {}, 2, (0, 1), lambda a, b: a + b - math.floor(a + b)),
        ("cosinus_lin", {}, 3, (0, 1), lambda a, b, c: math.cos(4 * math.pi * a) * (3 * c - 2 * b)),
        ("cosinus_hills", {}, 2, (-1, 1), lambda a, b: math.cos(math.tau * (a * a + 3 * b * b))),
        ("epistasis", {}, 2, (0, 2), lambda a, b: (a == 1) == (b == 1)),
    ],
)
def test_targets_follow_their_formulas(name, options, n_own, bounds, target):
    make = getattr(datasets, f"make_{name}")
    X, y, important = make(500, n_random=3, random_state=0, return_important=True, **options)
    assert X.shape == (500, n_own + 3)
    assert_array_equal(important, range(n_own))
    assert_allclose([X.min(), X.max()], bounds, atol=0.01)
    assert_allclose(y, [float(target(*row[:n_own])) for row in X.tolist()], atol=1e-12)


@pytest.mark.parametrize("problem", [1, 2, 3])
def test_monk_is_the_published_table(problem, shared):
    published = pd.read_csv(shared / "data" / f"monk{problem}-test.csv").to_numpy()
    ours = np.column_stack(datasets.make_monk(problem=problem))
    assert sorted(ours.tolist()) == sorted(published.tolist())


@pytest.mark.parametrize(("problem", "positives"), [(1, 216), (2, 142), (3, 228)])
def test_monk_names_just_the_features_that_can_change_its_class(problem, positives):
    X, y, important = datasets.make_monk(problem=problem, return_important=True)
    cube = y.reshape(X.max(axis=0))
    assert y.sum() == positives
    assert_array_equal(important, [axis for axis in range(6) if np.ptp(cube, axis=axis).any()])


def test_monk_repeats_no_row_before_it_must():
    for n, counts in [(300, {1}), (500, {1, 2}), (864, {2})]:
        X, _ = datasets.make_monk(n, random_state=0)
        assert len(X) == n
        assert set(np.unique(X, axis=0, return_counts=True)[1]) == counts


def test_parity_gives_its_whole_truth_table():
    X, y = datasets.make_parity(None, n_important=4, n_random=5)
    assert len(X) == len(np.unique(X, axis=0)) == 512
    assert y.sum() == 256


def test_led_lights_each_digits_segments():
    X, y = datasets.make_led(random_state=0)
    digits = np.unique(np.column_stack([y, X[:, :7]]), axis=0)[:, 1:]
    assert X.shape == (2000, 24)
    assert digits.sum(axis=1).tolist() == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]
    assert digits.sum(axis=0).tolist() == [8, 6, 8, 7, 4, 9, 7]
    noisy, _ = datasets.make_led(segment_noise=0.1, random_state=0)
    assert (noisy != X)[:, :7].mean() == pytest.approx(0.1, abs=0.01)


def test_waveform_classes_mix_two_triangles():
    X, y, important = datasets.make_waveform(
        30_000, n_random=19, random_state=0, return_important=True
    )
    waves = {
        peak: np.interp(range(1, 41), [peak - 6, peak, peak + 6], [0, 6, 0]) for peak in (7, 11, 15)
    }
    for label, (first, second) in enumerate([(7, 15), (7, 11), (15, 11)]):
        assert_allclose(X[y == label].mean(axis=0), (waves[first] + waves[second]) / 2, atol=0.08)
        variances = 1 + (waves[first] - waves[second]) ** 2 / 12
        assert_allclose(X[y == label].var(axis=0), variances, rtol=0.06)
    assert_array_equal(important, np.flatnonzero(sum(waves.values())))


@pytest.mark.parametrize(("order", "maf", "noise"), [(2, 0.2, 0), (3, 0.3, 0), (3, 0.5, 0.4)])
def test_epistasis_needs_all_its_loci(order, maf, noise):
    X, y = datasets.make_epistasis(
        30_000, n_important=order, maf=maf, noise=noise, n_random=1, random_state=0, as_frame=True
    )

    def explained(loci):
        cases = y.astype(float)
        return (
            cases.groupby([X[locus] for locus in loci], observed=True).transform("mean").var() * 4
        )

    loci, h = list(X)[:order], 2 * maf * (1 - maf)
    assert_allclose(np.bincount(X["A1"]) / len(X), [(1 - maf) ** 2, h, maf**2], atol=0.01)
    assert explained(loci) == pytest.approx((1 - noise) ** 2 * (h / (1 - h)) ** order, abs=0.02)
    assert max(explained([*fewer, "R1"]) for fewer in combinations(loci, order - 1)) < 0.002


@every_generator
def test_noise_changes_only_its_share_of_targets(make):
    X, y = make(3000, random_state=1)
    same_X, noisy = make(3000, noise=0.3, random_state=1)
    unchanged = 0 if y.dtype.kind == "f" else 1 / len(np.unique(y))
    assert_array_equal(X, same_X)
    assert (y != noisy).mean() == pytest.approx(0.3 * (1 - unchanged), abs=0.02)
    assert y.min() <= noisy.min() <= noisy.max() <= y.max()
    assert not np.array_equal(X, make(3000, random_state=2)[0])


@every_generator
def test_frames_hold_the_same_values_with_their_kinds(make):
    X, y = make(50, n_random=2, random_state=0)
    frame, target = make(50, n_random=2, random_state=0, as_frame=True)
    assert_array_equal(frame, X)
    assert_array_equal(target, y)
    assert [frame.columns[0], *frame.columns[-3:]] == ["A1", f"A{X.shape[1] - 2}", "R1", "R2"]
    assert set(frame.dtypes == "category") == {X.dtype.kind == "i"}
    assert (target.dtype == "category") == (y.dtype.kind == "i")


def test_relief_finds_three_way_epistasis():
    X, y = datasets.make_epistasis(n_important=3, random_state=0, as_frame=True)
    assert list(ReliefF(3).fit(X, y).get_feature_names_out()) == ["A1", "A2", "A3"]


@every_generator
@pytest.mark.parametrize(
    "bad",
    [{"n_samples": 0}, {"n_random": -1}, {"noise": 5}, {"random_state": "a"}, {"as_frame": 1}],
)
def test_shared_options_are_checked(make, bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} is"):
        make(**bad)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("monk", {"problem": 4}),
        ("modulo", {"modulus": 1}),
        ("modulo", {"task": "auto"}),
        ("parity", {"n_samples": None, "n_random": 40}),
        ("lin_eq", {"n_important": 0}),
        ("led", {"segment_noise": 10}),
        ("epistasis", {"maf": 0.7}),
        ("epistasis", {"n_important": 1}),
    ],
)
def test_own_options_are_checked(name, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        getattr(datasets, f"make_{name}")(**bad)
