"""Dosages beside the calls, and genomes in several files."""

import pickle

import numpy as np
import pytest
from bed_reader import to_bed
from bgen import BgenWriter
from files import write_vcf
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import read_genotypes

RNG = np.random.default_rng(0)
DOSAGES = RNG.uniform(0, 2, (7, 9)).round(3)  # variants × people
DOSAGES[2], DOSAGES[4, 3] = RNG.integers(3, size=9), np.nan
PEOPLE = [f"p{n}" for n in range(9)]


def as_vcf(folder):
    return write_vcf(folder / "a.vcf", [1] * 7, DOSAGES, "DS")


def as_bgen(folder):
    with BgenWriter(folder / "a.bgen", 9, samples=PEOPLE) as file:
        for at, row in enumerate(DOSAGES / 2):
            chances = np.c_[row, 0 * row, 1 - row]
            file.add_variant(f"v{at}", f"v{at}", "1", at + 1, ["A", "C"], chances, bit_depth=16)
    return folder / "a.bgen"


def as_pgen(folder):
    pgenlib = pytest.importorskip("pgenlib")
    with pgenlib.PgenWriter(bytes(folder / "a.pgen"), 9, 7, False, dosage_present=True) as file:
        file.append_dosages_batch(np.nan_to_num(DOSAGES, nan=-9))
    (folder / "a.psam").write_text("\n".join(["#IID", *PEOPLE, ""]))
    sites = "".join(f"1\t{at + 1}\tv{at}\tA\tC\n" for at in range(7))
    (folder / "a.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + sites)
    return folder / "a.pgen"


def dosages_of(X):
    return X._dosages_of(np.arange(X.shape[1])).T


@pytest.mark.parametrize("write", [as_vcf, as_bgen, as_pgen])
def test_dosages_follow_filters_selection_and_pickling(tmp_path, write):
    X = read_genotypes(write(tmp_path), exclude=["v0"], remove=["p0"])[0]
    assert_allclose(dosages_of(X), DOSAGES[1:, 1:], atol=0.004)
    part = pickle.loads(pickle.dumps(X[[5, 2], [3, 1, 0]]))
    assert_allclose(dosages_of(part), DOSAGES[np.ix_([4, 2, 1], [6, 3])], atol=0.004)
    assert np.isnan(np.asarray(X)).mean() > 0.5  # the calls are still hard


def test_dosages_beside_calls(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", ["X", "X"], np.array([[0, 0, 0, 0], [2, 1, 0, -1]]))
    cells = "GT:DS\t1:0.8\t0/1:0.8\t1/1:.\t./.:1.5"
    path.write_text(path.read_text().replace("GT" + "\t0/0" * 4, cells))
    expected = [[1.6, 0.8, 2, 1.5], [2, 1, 0, np.nan]]
    assert_allclose(dosages_of(read_genotypes(path)[0]), expected, atol=0.004)


def test_several_files_are_one_genome(tmp_path):
    calls = RNG.choice([0, 1, 2, np.nan], (9, 330))
    paths = []
    for number, part in enumerate(np.split(np.arange(330), [64, 69, 200]), start=1):
        about = {"iid": PEOPLE, "sid": [f"s{n}" for n in part], "chromosome": [number] * len(part)}
        to_bed(path := tmp_path / f"{number}.bed", calls[:, part], about | {"pheno": range(3, 12)})
        paths.append(path)
    X, y = read_genotypes([*paths, as_pgen(tmp_path)])
    assert_array_equal(X[:, :330], calls)
    assert_allclose(dosages_of(X), np.r_[calls.T, DOSAGES], atol=0.004)
    assert y.tolist() == [*range(3, 12)] and X.columns[[0, 329, 330]].tolist() == [
        "s0",
        "s329",
        "v0",
    ]
    assert_array_equal(read_genotypes(paths, chr="2,4")[0], np.c_[calls[:, 64:69], calls[:, 200:]])
    is_called = np.isnan(calls).mean(axis=1) <= 0.25
    assert_array_equal(read_genotypes(paths, mind=0.25)[0], calls[is_called])

    to_bed(paths[1], calls, {"iid": PEOPLE[::-1]})
    with pytest.raises(ValueError, match=r"2\.bed: It has other people"):
        read_genotypes(paths)
