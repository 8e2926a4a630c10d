"""PLINK's binary files, in Python and on the command line."""

import csv
import io
import json
import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from command import refusal, run, scores
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from storage_cases import random_calls

import nearhit
from nearhit import NearhitWarning, ReliefF, read_plink
from nearhit._data import genotypes
from nearhit._io.genomes import intake
from nearhit._runtime import memory
from nearhit._runtime.workers import forced_backend

CALLS = random_calls(np.random.default_rng(0), 62, 210)
CALLS[:, 70] = np.arange(62) % 3
CASES = 1 + (CALLS[:, 70] == 1)
NAMES = [f"rs{variant}" for variant in range(210)]
IDS = [(f"f{person // 2}", f"{person:03}") for person in range(62)]
HEIGHTS = (np.arange(62) - 20.0) / 4


@pytest.fixture
def bed(tmp_path):
    path, (fid, iid) = tmp_path / "study.v2.bed", zip(*IDS, strict=True)
    places = {"chromosome": np.repeat(["10", "2", "X"], 70), "bp_position": 100 * np.arange(210)}
    to_bed(path, CALLS, {"fid": fid, "iid": iid, "pheno": CASES, "sid": NAMES} | places)
    return path


def write(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def test_calls_names_and_people(bed, monkeypatch):
    monkeypatch.setattr(intake, "_CALLS_AT_ONCE", 1)
    for name in (bed, bed.with_suffix(""), bed.with_suffix(".fam")):
        X, y = read_plink(name)
        assert_array_equal(np.asarray(X), CALLS)
    assert y.tolist() == CASES.tolist()
    assert X.variants.loc["rs71", ["chromosome", "position"]].tolist() == ["2", 7100]
    assert X.people["IID"][7] == "007"


def test_indexing(bed):
    X = pickle.loads(pickle.dumps(read_plink(bed)[0]))
    rows = np.array([5, 3, 3, -1])
    for key in (rows, CASES == 1, np.s_[2:9, 200:], np.s_[:, [70, 1]], (rows, ...), 4, (4, 70)):
        assert_array_equal(np.asarray(X[key]), CALLS[key])
    assert_array_equal(X[:, "rs70"], CALLS[:, 70])
    assert X[rows, ["rs9", "rs8"]].people["IID"].tolist() == ["005", "003", "003", "061"]
    assert_array_equal(X.to_pandas().astype(float), CALLS)
    with pytest.raises(ValueError, match="missing"):
        np.asarray(X, int)
    with pytest.raises(IndexError, match=r"X\[:, names\]"):
        X["rs70"]


def test_selection_in_scikit_learn(bed):
    X, y = read_plink(bed)
    selector = ReliefF(n_features_to_select=1).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["rs70"]
    assert selector.transform(X).variants["position"].tolist() == [7000]
    assert selector.set_output(transform="pandas").transform(X)["rs70"].tolist()[:3] == [0, 1, 2]
    assert selector.set_output(transform="polars").transform(X)["rs70"].to_list()[:3] == [0, 1, 2]
    with pytest.raises(ValueError, match="same order"):
        selector.transform(X[:, ::-1])
    pipeline = make_pipeline(ReliefF(n_features_to_select=1), DecisionTreeClassifier())
    assert cross_val_score(pipeline, X, y, cv=3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("flags", [[], ["--additive"], ["--categorical", "none"]])
def test_the_example_scores_as_its_raw_export(shared, capsys, backend, flags):
    raw, bed = (scores(capsys, shared / f"files/example.{s}", *flags) for s in ("raw", "bed"))
    assert {name[:-2]: score for name, score in raw.items()} == pytest.approx(bed, abs=1e-9)


@pytest.mark.parametrize("flags", [[], ["--additive"]])
def test_results_carry_the_position(bed, capsys, backend, flags):
    expected = ReliefF(categorical_features="auto" if flags else "all").fit(CALLS, CASES)
    found = scores(capsys, bed, *flags)
    assert_allclose([found[name] for name in NAMES], expected.feature_importances_, atol=1e-9)
    best = json.loads(run(capsys, "rank", bed, "--format", "json").out)["features"][0]
    assert (best["name"], best["chromosome"], best["position"]) == ("rs70", "2", 7000)
    rows = list(csv.DictReader(io.StringIO(run(capsys, "rank", bed, "--format", "csv").out)))
    assert (rows[0]["chromosome"], rows[0]["position"]) == ("2", "7000")
    assert sum(int(row["missing"]) for row in rows) == np.isnan(CALLS).sum()
    assert run(capsys, "rank", bed).out.splitlines()[1].split()[-3:] == ["2", "7000", "rs70"]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ([], "{} {} {}"),
        ([], "{} {}\t{}"),
        (["FID IID height"], "{}  {}  {}"),
        (["#FID\tIID\theight"], "{}\t{}\t{}"),
        (["#IID height"], "{1} {2}"),
        (["Heights of 2024", "", '"fid","iid","height"'], '"{}","{}",{}'),
        (["By IID", "height;age;IID;FID"], "{2};40;{1};{0}"),
        (["#IID\tSEX\theight"], "{1}\t1\t{2}"),
    ],
)
def test_phenotypes_are_matched_by_id(bed, tmp_path, header, form):
    cells = ["-9", "NA", "nan", *HEIGHTS[3:]]
    lines = [form.format(*key, cell) for key, cell in zip(IDS, cells, strict=True)]
    file = write(tmp_path / "p.txt", [*header, form.format("f", "x", 1), *lines[:-1][::-1]])
    with pytest.warns(NearhitWarning, match="Left out 4 of 62"):
        X, y = read_plink(bed, phenotype=file)
    assert y.tolist() == HEIGHTS[3:-1].tolist()  # 0 among them
    assert_array_equal(np.asarray(X), CALLS[3:-1])


@pytest.mark.parametrize(
    ("cells", "known"),
    [
        ("1 2 -9 NA", [1, 2]),
        ("1.0 2.0 0.0 -9", [1, 2, 0]),
        ("0 1 -9 -9.0 nan", [0, 1]),
        ("0 1 2 3 -9", [0, 1, 2, 3]),
        ("ill well NONE -9 NA", ["ill", "well"]),
        ("1 2 2 unknown 1", [1, 2, 2, 1]),
    ],
)
def test_missing_codes(bed, tmp_path, cells, known):
    lines = [f"{fid} {iid} 5 {cell}" for (fid, iid), cell in zip(IDS, cells.split(), strict=False)]
    file = write(tmp_path / "p", lines)
    assert read_plink(bed, phenotype=file, target="PHENO2")[1].tolist() == known


def test_bad_phenotypes(bed, tmp_path, capsys):
    for lines, message in (
        (["a b 1", "c d 2"], "No FID and IID in .*p is in the genome"),
        (["f0 000 1", "f0 000 2"], "'f0 000' is in .*p twice"),
        (["000 1", "001 2"], "only 2 columns"),
        (["f0 000 -9", "f0 001 -9"], "No one has a phenotype"),
    ):
        file = write(tmp_path / "p", lines)
        assert re.search(message, refusal(capsys, "rank", bed, "--phenotype", file)[-1])
    assert "has 'PHENOTYPE'" in refusal(capsys, "rank", bed, "--target", "bmi")[-1]
    for kept in (file, bed.with_suffix(".fam")):
        assert "is the input" in refusal(capsys, "rank", bed, "--phenotype", file, "-o", kept)[-1]
    assert read_plink(bed, phenotype=False)[0].shape == CALLS.shape


def test_no_variant_takes_the_place_of_the_phenotype(bed, tmp_path, capsys):
    assert "names the target" in refusal(capsys, "rank", bed, "--ignore", "PHENOTYPE")[-1]
    lines = [f"{fid} {iid} {case}" for (fid, iid), case in zip(IDS, CASES, strict=True)]
    file = write(tmp_path / "p", ["FID IID RS3", *lines])
    assert scores(capsys, bed, "--phenotype", file, "--target", "rs3") == scores(capsys, bed)


def test_zeros_that_may_be_counts_are_asked_about(bed, tmp_path, capsys):
    lines = [f"{fid} {iid} {person % 3}" for person, (fid, iid) in enumerate(IDS)]
    flags = bed, "--phenotype", (file := write(tmp_path / "p", ["FID IID children", *lines]))
    assert re.search("--na children=0 .* --na children=none", refusal(capsys, "rank", *flags)[0])
    assert "41 rows" in run(capsys, "rank", *flags, "--na", "children=0").err
    assert "62 rows" in run(capsys, "rank", *flags, "--na", "children=none,-9").err
    assert read_plink(bed, phenotype=file, na="none")[1].tolist() == [p % 3 for p in range(62)]


def change_lines(path, change):
    rows = [line.split() for line in path.read_text().splitlines()]
    write(path, [" ".join(change(number, row)) for number, row in enumerate(rows)])


def test_decimals_make_a_phenotype_quantitative(bed, tmp_path, capsys):
    change_lines(bed.with_suffix(".fam"), lambda person, row: [*row[:5], f"{person % 3}.0"])
    assert read_plink(bed)[1].tolist() == [person % 3 for person in range(62)]
    err = run(capsys, "select", bed, "--keep", 2, "-o", tmp_path / "best.raw").err
    assert "(regression); 62 rows" in err
    assert nearhit.read_table(tmp_path / "best.raw")["PHENOTYPE"].tolist()[:3] == [0, 1, 2]
    change_lines(bed.with_suffix(".fam"), lambda person, row: [*row[:5], f"{person % 3}"])
    assert read_plink(bed)[1].tolist() == [person % 3 for person in range(62) if person % 3]


def test_other_numbers_of_fields_and_negative_positions(bed):
    change_lines(bed.with_suffix(".fam"), lambda _, row: [*row, "7"])
    change_lines(
        bed.with_suffix(".bim"), lambda v, row: [*row[:2], "-" * (v in (3, 70)) + row[3], *row[4:]]
    )
    X, y = read_plink(bed)
    assert_array_equal(np.asarray(X), np.delete(CALLS, [3, 70], axis=1))
    assert X.variants.loc["rs71", ["chromosome", "position"]].tolist() == ["2", 7100]
    assert y.tolist() == CASES.tolist()


def test_the_last_person_may_have_only_first_alleles(tmp_path):
    calls = np.vstack([CALLS[:-1], np.full(210, 2)])
    to_bed(tmp_path / "s.bed", calls)
    with pytest.warns(NearhitWarning, match="last person"):
        assert_array_equal(np.asarray(read_plink(tmp_path / "s", phenotype=False)[0]), calls)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phenotype": pd.DataFrame({"IID": ["000"]})}, "phenotype is a DataFrame"),
        ({"phenotype": True}, "phenotype is a bool"),
        ({"phenotype": False, "target": "height"}, "reads none"),
        ({"target": 1}, "target is 1"),
        ({"additive": "no"}, "additive is 'no'"),
    ],
)
def test_bad_arguments(bed, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_plink(bed, **arguments)


def drop_lines(count):
    return lambda data: b"".join(data.splitlines(True)[:-count])


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bed", lambda data: data[:-5], r"v2\.bed is truncated"),
        (".bed", lambda data: b"", r"v2\.bed is truncated"),
        (".bed", lambda data: b"chr1\t5\t9\n", "genomic intervals"),
        (".bim", None, r"v2\.bim is missing"),
        (".fam", None, r"v2\.fam is missing"),
        (".bim", drop_lines(1), r"v2\.bim does not match it, and should have 210"),
        (".fam", drop_lines(8), r"v2\.fam does not match it, and should have 61 to 64"),
        (".fam", drop_lines(1), r"v2\.fam does not match .* more people"),
        (".fam", lambda data: data[:-4], r"v2\.fam must have 6 fields .* entry 62"),
        (".bim", lambda data: data + b"1 a 0 1 A G more\n", r"v2\.bim must have 6 .* line 211"),
        (".bim", lambda data: b"CHR SNP CM BP A1 A2\n" + data, "position 'BP'"),
        (".bim", lambda data: b"", r"v2\.bim is empty"),
    ],
)
def test_a_broken_file_is_named(bed, capsys, suffix, change, message):
    path = bed.with_suffix(suffix)
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    assert re.search(message, refusal(capsys, "rank", bed)[-1])


def test_unnamed_variants_take_their_position(bed):
    bim = bed.with_suffix(".bim")
    bim.write_text(re.sub(r"rs[12]\b", ".", bim.read_text()))
    assert read_plink(bed)[0].columns[:3].tolist() == ["rs0", "10:100", "10:200"]


@pytest.mark.slow
def test_every_command(bed, tmp_path, capsys):
    run(capsys, "select", bed, "--keep", 3, "-o", tmp_path / "best.raw")
    table = nearhit.read_table(tmp_path / "best.raw")
    assert table["PHENOTYPE"].tolist() == CASES.tolist()
    kept = [NAMES.index(name) for name in table.columns[:-1]]
    assert 70 in kept
    assert_array_equal(table.iloc[:, :-1].astype(float), CALLS[:, kept])
    run(capsys, "select", bed, "--keep", 3, "-o", tmp_path / "best.parquet")
    written = nearhit.read_table(tmp_path / "best.parquet")[table.columns[:-1]]
    assert (written.dtypes == "category").all()
    assert_array_equal(written.astype(float), CALLS[:, kept])
    run(capsys, "report", bed, "--permutations", 19, "-o", tmp_path / "r.html")
    assert 'rs70</td><td class="number">' in (page := (tmp_path / "r.html").read_text())
    assert "<td>2:7000<" in page and "along the genome" in page
    unwanted = ",".join(NAMES[:65] + NAMES[75:])
    compared = run(capsys, "compare", bed, "--quick", "--ignore", unwanted, "--format", "json")
    assert json.loads(compared.out)["procedures"][0]["score"] == 1


def test_small_genotypes_serve_learners_and_large_ones_are_refused_by_name(bed, monkeypatch):
    X, y = read_plink(bed)
    model = nearhit.ReliefTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    own = ReliefF(diff={"rs70": lambda a, b: abs(a - b) / 2})
    expected = own.fit(X.to_pandas(), y).feature_importances_
    assert_allclose(own.fit(X, y).feature_importances_, expected, atol=1e-9)
    monkeypatch.setattr(genotypes, "MOST_UNPACKED", 100)
    for name, attempt in {
        "ReliefTreeClassifier": lambda: model.predict(X),
        "BackwardSelection": lambda: nearhit.BackwardSelection().fit(X, y),
        "StreamingRelief": lambda: nearhit.StreamingRelief().partial_fit(X, y),
        "The option diff": lambda: own.fit(X, y),
    }.items():
        with pytest.raises(ValueError, match=f"{name} can't work on packed genotypes"):
            attempt()


def test_a_job_that_cannot_fit_is_refused(bed, monkeypatch):
    X, y = read_plink(bed)
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 20_000)
    with forced_backend("compiled"), pytest.raises(MemoryError, match=r"62 people .* --extract"):
        ReliefF().fit(X, y)
    with pytest.raises(MemoryError, match="in place of 'best'"):
        ReliefF(n_neighbors="best").fit(X, y)
    monkeypatch.setattr(memory, "free_bytes", lambda: 1000)
    with pytest.raises(MemoryError, match="Holding 62 people"):
        read_plink(bed)


def test_without_the_extra(bed, monkeypatch):
    monkeypatch.setitem(sys.modules, "bed_reader", None)
    with pytest.raises(ImportError, match=r"nearhit\[plink\]"):
        read_plink(bed)


def test_manhattan_plot(bed):
    X, y = read_plink(bed)
    fitted = ReliefF().fit(X, y)
    ax = nearhit.plot.manhattan(fitted, X[:, ::-1], top=1)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["2", "10", "X"]
    points = np.vstack([dots.get_offsets() for dots in ax.collections[:2]])
    in_order = pd.Series(fitted.feature_importances_).iloc[np.r_[70:140, :70, 140:210]]
    assert_array_equal(points[points[:, 0].argsort(), 1], in_order)
    assert [text.get_text() for text in ax.texts] == ["rs70"]
    pyplot.close(ax.figure)
    with pytest.raises(ValueError, match="'rs0' has a score, but is no variant"):
        nearhit.plot.manhattan(ReliefF().fit(X[:, :9], y), X[:, 9:18])
