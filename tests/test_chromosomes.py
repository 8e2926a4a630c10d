"""Which chromosome a name stands for, and the sex that X and Y show."""

import pickle

import numpy as np
import pandas as pd
import pytest
from files import write_vcf

import nearhit
from nearhit._data.chromosomes import plain_names

N = 200
IS_MALE = np.arange(N) % 2 == 0
SHEEP, CATTLE = [*range(1, 27)], [1, 23, 24, 26, 29, "X", "Y", "MT"]


def calls_on(kinds, rng, is_male=IS_MALE):
    first, second = rng.random((2, len(kinds), N)) < 0.35
    kinds = np.array(kinds, str)[:, None]
    is_haploid = np.isin(kinds, ["Y", "MT"]) | ((kinds == "X") & is_male)
    return np.where((kinds == "Y") & ~is_male, -1, first * 1 + np.where(is_haploid, first, second))


@pytest.fixture
def genome(tmp_path):
    def read(chromosomes, kinds=None, is_male=IS_MALE, **filters):
        calls = calls_on(kinds or chromosomes, np.random.default_rng(0), is_male)
        path = write_vcf(tmp_path / "a.vcf", chromosomes, calls)
        return nearhit.read_genotypes(path, **filters)[0]

    return read


@pytest.mark.parametrize(
    ("chromosomes", "wanted", "expected"),
    [
        (CATTLE, "1-29", "1 23 24 26 29"),
        (CATTLE, "X", "X"),
        (CATTLE, "23", "23"),
        (SHEEP, "23,Y", "23"),
        ([1, 23, 24], "X", "23"),
        ([1, "chrX", "chrY"], "23", "chrX"),
        (["NC_000001.11", "NC_000023.11", "NC_012920.1"], "X,MT", "NC_000023.11 NC_012920.1"),
    ],
)
def test_chr_knows_the_species(genome, chromosomes, wanted, expected):
    assert genome(chromosomes, chr=wanted).variants["chromosome"].tolist() == expected.split()


def test_the_calls_tell_sheep_from_people(genome):
    sheep, people = genome(SHEEP), genome(SHEEP, [*range(1, 23), "X", "Y", 25, "MT"])
    for X, expected in ((sheep, "23 24 25 26"), (people, "X Y XY MT")):
        part = pickle.loads(pickle.dumps(X[:50, -4:]))
        assert plain_names(part.variants["chromosome"]).tolist() == expected.split()


@pytest.mark.parametrize("sexual", [["X"] * 5, ["X"] * 40, ["Y"] * 3, ["X", "X", "Y"]])
def test_where_the_calls_show_the_sex_they_do_not_pass_for_it(genome, sexual):
    height = 13 * IS_MALE + np.random.default_rng(1).normal(165, 6, N)
    found = nearhit.find_variants(genome([1] * 10 + sexual), height)
    assert not found.variants["selected"].any()
    assert ((found.people["SEX"] < 1.5) == IS_MALE).mean() > 0.9


def test_women_alone_get_no_covariate(genome):
    X = genome([1] * 10 + ["X"] * 40, is_male=np.zeros(N, bool))
    with pytest.warns(nearhit.NearhitWarning, match=r"on X or Y \(40\)"):
        assert "SEX" not in nearhit.find_variants(X, np.arange(N) * 1.0).people


def test_a_dosage_on_x_needs_its_ploidy(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", [1, 29, "X"], np.ones((3, 4)), "DS")
    with pytest.raises(ValueError, match=r"'v2' on X has DS but no GT"):
        nearhit.read_genotypes(path)
    assert nearhit.read_genotypes(path, chr="1-29")[0].shape == (4, 2)


def test_lists_know_a_repeated_name_as_it_is_printed(tmp_path):
    calls = np.arange(3)[:, None].repeat(4, axis=1)
    path = write_vcf(tmp_path / "a.vcf", [1] * 3, calls, names=["rs1", "rs1", "rs2"])

    def first_person(**lists):
        X = nearhit.read_genotypes(path, **lists)[0]
        return pd.Series(X[0], X.columns).to_dict()

    assert first_person(exclude=["rs1.1"]) == {"rs1": 0, "rs2": 2}
    assert first_person(extract=["rs1.1"]) == {"rs1.1": 1}
    assert first_person(extract=["rs1"]) == {"rs1": 0, "rs1.1": 1}
