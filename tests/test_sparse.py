"""Sparse matrices, sparse data frames and sparse ARFF, and how little memory large inputs take."""

import io
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from command import refusal, run, scores
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from storage_cases import assert_same_fit

import nearhit
from nearhit import ReliefF
from nearhit._data import scratch
from nearhit._runtime.workers import forced_backend

RNG = np.random.default_rng(0)
CELLS = RNG.integers(-4, 5, size=(40, 12)) * (RNG.random((40, 12)) < 0.3) * 1.0
Y = (CELLS[:, 3] != 0).astype(int)
HEAD = """@relation r
@attribute n numeric
@attribute word {no,yes,maybe}
@attribute note string
@attribute day date yyyy-MM-dd
@attribute 'a b' real
@attribute class {p,q}
@data
"""


def untidy(form):
    """Each cell in two halves, with stored zeros, in no order."""
    order = np.random.default_rng(1).permutation(12)
    columns = np.tile(order, 2 * 40)
    values = np.tile(CELLS[:, order] / 2, 2).ravel()
    if form is sparse.coo_array:
        return form((values, (np.arange(40).repeat(24), columns)))
    rows = sparse.csr_array((values, columns, np.arange(0, 961, 24)))
    return form(rows)


@pytest.mark.parametrize(
    "form",
    [
        getattr(sparse, f"{name}_{kind}")
        for name in ("csr", "csc", "coo")
        for kind in ("array", "matrix")
    ],
)
def test_untidy_matrices_score_as_their_cells_and_stay_as_they_were(form):
    X = untidy(form)
    before = {name: array.copy() for name, array in vars(X).items() if hasattr(array, "copy")}
    assert X.nnz == 960
    assert_same_fit(ReliefF(), X, CELLS, Y)
    selector = ReliefF(n_features_to_select=3).fit(X, Y)
    kept = selector.transform(X)
    assert sparse.issparse(kept) and isinstance(kept, sparse.sparray) == isinstance(
        X, sparse.sparray
    )
    assert_array_equal(kept.toarray(), selector.transform(CELLS))
    for name, array in before.items():
        assert_array_equal(getattr(X, name), array)


@pytest.mark.parametrize(
    "cells",
    [CELLS != 0, CELLS.astype("i1") * 30, CELLS.astype("f4") / 3, CELLS * 4e307, 0 * CELLS],
    ids=["bool", "int8", "float32", "huge", "empty"],
)
def test_types(cells):
    assert_same_fit(ReliefF(), sparse.csr_array(cells), cells, Y)


def test_bad_cells_are_named():
    for value, message in ((np.inf, "infinite value in column 1"), (2**60, "column 1 is beyond")):
        with pytest.raises(ValueError, match=message):
            ReliefF().fit(sparse.csr_array([[0, value], [1, 0]]), [0, 1])


def test_sparse_data_frames():
    plain = pd.DataFrame(CELLS).add_prefix("x")
    plain = plain.assign(x1=plain.x1 + 7, x2=plain.x2 > 0, x4=np.where(plain.x4, "b", "a"))
    plain = plain.assign(x5=plain.x5.map(str), x6=pd.to_datetime(plain.x6, unit="D"))
    fills = {"x0": 0.0, "x1": 7.0, "x2": False, "x3": 0.0, "x4": "a"}
    frame = plain.assign(
        **{n: pd.arrays.SparseArray(plain[n].to_numpy(), fill_value=v) for n, v in fills.items()}
    )
    assert_same_fit(ReliefF(ramp={"x1": (1, 3)}), frame, plain, Y, ["x0"])
    assert ReliefF().fit_transform(frame, Y)["x3"].dtype == pd.SparseDtype(float, 0)
    with pytest.raises(ValueError, match="sparse column 'x0' leaves out stand for nan"):
        ReliefF().fit(frame.assign(x0=pd.arrays.SparseArray(plain.x0.replace(0, np.nan))), Y)


def test_coverage_that_cannot_be_held_in_full_is_refused():
    with pytest.raises(MemoryError, match="Holding coverage in full"):
        nearhit.literal_scores(sparse.coo_array((10**8, 10**8), dtype=bool), Y)


def test_what_needs_dense_cells_is_refused_by_name():
    X = sparse.csr_array(CELLS)
    for name, attempt in {
        "The option diff": lambda: ReliefF(diff=lambda a, b: a != b).fit(X, Y),
        "WeightedKNNClassifier": lambda: nearhit.WeightedKNNClassifier().fit(X, Y),
        "ReliefTreeClassifier": lambda: nearhit.ReliefTreeClassifier().fit(CELLS, Y).predict(X),
        "StreamingRelief": lambda: nearhit.StreamingRelief().fit(X, Y),
        "row_scores": lambda: nearhit.row_scores(None, X, Y),
    }.items():
        with pytest.raises(ValueError, match=f"{name}.* can't work on sparse data"):
            attempt()


@pytest.fixture
def arff(tmp_path):
    """The same table with sparse rows and with full ones."""
    rng, omitted = np.random.default_rng(2), ["0", "no", "first", "1970-01-01", "0", "p"]
    others = [["-1.5", "2", "?"], ["yes", "maybe", "?"], ["first", "'x y'"], ["1970-03-01", "?"]]
    others += [["1e3", "0"], ["q", "q", "q", "?"]]
    rows = [
        [rng.choice([z, z, *cells]) for z, cells in zip(omitted, others, strict=True)]
        for _ in range(60)
    ]
    rows[0][2] = "first"
    listed = [
        ", ".join(f"{i} {c}" for i, c in enumerate(row) if c != omitted[i] or (r, i) == (0, 2))
        for r, row in enumerate(rows)
    ]
    (tmp_path / "sparse.arff").write_text(HEAD + "".join(f"{{{row}}}\n" for row in listed))
    (tmp_path / "full.arff").write_text(HEAD + "".join(",".join(row) + "\n" for row in rows))
    return tmp_path / "sparse.arff", tmp_path / "full.arff"


def test_sparse_arff_on_the_command_line(arff, tmp_path, capsys):
    for flags in ([], ["--target", "n", "--ignore", "note", "--categorical", "a b"]):
        found, expected = (scores(capsys, file, *flags) for file in arff)
        assert found == pytest.approx(expected, abs=1e-9)
    found, expected = (run(capsys, "select", file, "--keep", 3).out for file in arff)
    assert found == expected
    run(capsys, "select", arff[0], "--keep", 5, "-o", tmp_path / "out.arff")
    assert "@data\n{" in (tmp_path / "out.arff").read_text()
    assert scores(capsys, tmp_path / "out.arff") == pytest.approx(scores(capsys, arff[1]), abs=1e-9)
    pages = []
    for file in arff:
        run(capsys, "report", file, "--alpha", 0.9, "-o", tmp_path / "r.html")
        pages.append(re.findall("<td.*</td>", (tmp_path / "r.html").read_text()))
    assert pages[0] == pages[1] != []
    assert "nearhit compare can't work on sparse" in refusal(capsys, "compare", arff[0])[-1]


def test_sparse_arff_in_python(arff):
    table, full = (nearhit.read_table(file).dropna(subset="class") for file in arff)
    assert table["word"].dtype == pd.SparseDtype(object, "no")
    assert table["n"].sparse.density < 0.8
    fits = [ReliefF().fit(t.drop(columns="class"), t["class"]) for t in (table, full)]
    assert_allclose(*(fit.feature_importances_ for fit in fits), atol=1e-9)
    assert fits[0].is_categorical_.tolist() == [False, True, True, False, False]
    with pytest.raises(ValueError, match=r"Line 10 has 'x'.* 'a b'"):
        nearhit.read_table(io.StringIO(HEAD + "{0 1}\n{4 x}\n"))


def peak_bytes(X, y, estimator):
    with forced_backend("compiled"):
        estimator.fit(X, y)  # compiling takes memory too
        tracemalloc.start()
        estimator.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_wide_matrix_is_never_dense():
    X = sparse.random_array((1000, 50_000), density=1e-4, rng=0)
    assert peak_bytes(X, np.arange(1000) % 2, ReliefF()) < 1000 * 50_000


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), ("i8", "C")])
@pytest.mark.parametrize("estimator", [ReliefF(), nearhit.SURF()], ids=repr)
@pytest.mark.slow
def test_a_mapped_array_is_never_copied_into_memory(tmp_path, monkeypatch, estimator, dtype, order):
    monkeypatch.setattr(scratch, "SMALLEST_ON_DISK", 2**16)
    cells = np.random.default_rng(0).integers(2**40, size=(200, 12_000)).astype(dtype, order)
    if dtype == "f8":
        cells[0] = np.nan
    np.save(tmp_path / "X.npy", cells)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(X, np.arange(200) % 2, estimator) < cells.nbytes / 2


def test_polars_output_of_a_sparse_frame_is_refused():
    frame = pd.DataFrame(CELLS).rename(columns=str).astype(pd.SparseDtype(float, 0))
    selector = ReliefF(3).set_output(transform="polars")
    with pytest.raises(ValueError, match="polars has no sparse columns"):
        selector.fit_transform(frame, np.arange(40) % 2)
