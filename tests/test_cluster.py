"""Both ways of scoring on a cluster, with threads for workers."""

import pickle
import socket
import time
from itertools import combinations_with_replacement

import cases
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference
from clusters import assert_same, force_parts, local_client
from command import refusal, run, scores
from scipy import sparse
from sklearn.base import clone

import nearhit
from nearhit import ReliefF, RReliefF
from nearhit._data import dask_blocks
from nearhit._relief.backends.dense import DenseBackend
from nearhit._relief.backends.kd_tree import TreeSearch
from nearhit._relief.backends.screens.manhattan import ManhattanScreen
from nearhit._relief.backends.screens.search import ScreenedSearch
from nearhit._relief.cluster import parts, tasks, whole
from nearhit._runtime import cluster, shared
from nearhit._runtime.memory import TooLargeError
from nearhit._runtime.workers import forced_backend, forced_shortcuts


@pytest.fixture(scope="module")
def client():
    with local_client() as opened:
        yield opened


@pytest.fixture
def kept_copies(client):
    """Every two seconds, Dask drops the copies of a worker that happens to be idle."""
    client.amm.stop()
    yield
    client.amm.start()


@pytest.fixture
def in_parts(client, monkeypatch):
    force_parts(monkeypatch)
    monkeypatch.setattr(dask_blocks.Blocks, "gather", lambda _: pytest.fail("X was gathered"))


@pytest.fixture(params=["whole", "in_parts"])
def way(request, client):
    if request.param == "in_parts":
        request.getfixturevalue("in_parts")
    return request.param


def problem(seed=0, n=70, missing_share=0.1):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n, 3)), rng.integers(3, size=(n, 3))])
    y = (X[:, 0] > 0).astype(int) + (X[:, 3] > 0)
    X[rng.random(X.shape) < missing_share] = np.nan
    return X, y


def lazy(X, y, rows=41):
    return da.from_array(X, chunks=(rows, 4)), da.from_array(y, chunks=50), X, y


def calls(monkeypatch, owner, name):
    made, function = [], getattr(owner, name)

    def counted(*arguments, **options):
        made.append(function(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(owner, name, counted)
    return made


@pytest.mark.parametrize("estimator", cases.SCORERS, ids=repr)
@pytest.mark.slow
def test_every_scorer_gives_the_plain_scores_on_a_whole_table(client, estimator):
    assert_same(estimator, *lazy(*problem()))


@pytest.mark.parametrize(
    "estimator",
    [
        ReliefF(n_iterations=50, diff={0: lambda a, b: 1.0 * (a > b)}),
        ReliefF(n_neighbors="best", n_iterations=40),
        nearhit.SURF(n_iterations=40, task="regression"),
        nearhit.SelectSignificant(ReliefF(missing="pooled"), n_permutations=19),
        nearhit.SelectSignificant(nearhit.TuRF(n_features_to_select=5), n_permutations=5),
    ],
    ids=["own diff", "best k", "SURF sample", "permutations", "permutations of TuRF"],
)
@pytest.mark.slow
def test_samples_own_diffs_and_permutations_on_a_whole_table(client, estimator):
    assert_same(estimator, *lazy(*problem()))


@pytest.mark.usefixtures("kept_copies")
def test_the_table_is_sent_once_and_both_workers_build_one_engine(client, monkeypatch):
    X, y = problem(n=600)
    engines = calls(monkeypatch, whole, "choose")
    screens = calls(monkeypatch, DenseBackend, "screen")
    with forced_backend("compiled"):
        ReliefF(device="dask").fit(X, y)
    assert len(engines) == len(screens) == 2

    sizes, send = [], shared.Parcel.send
    monkeypatch.setattr(
        shared.Parcel, "send", lambda p, *rest: sizes.append(p.__sizeof__()) or send(p, *rest)
    )
    X = np.tile(X[:60], 10) + np.arange(60)
    turf = nearhit.TuRF(ReliefF(), step=20)
    assert assert_same(turf, X, y[:60], X, y[:60], estimator__device="dask").n_rounds_ > 1
    assert sum(size > X.nbytes / 4 for size in sizes) == 1


@pytest.mark.usefixtures("kept_copies")
def test_workers_build_trees(way, monkeypatch):
    lazy_X, lazy_y, X, y = lazy(*problem(n=130, missing_share=0), rows=130)
    expected, trees = ReliefF().fit(X, y), calls(monkeypatch, TreeSearch, "__init__")
    with forced_backend("compiled"), forced_shortcuts("tree"):
        found = ReliefF().fit(lazy_X, lazy_y)
    np.testing.assert_allclose(found.feature_importances_, expected.feature_importances_, 0, 1e-9)
    assert len(trees) == 2 if way == "whole" else trees


def in_stripes(estimator, plain, X, y):
    with forced_backend("compiled"), forced_shortcuts("lists"):
        found = estimator(device="dask").fit(X, y).feature_importances_
    np.testing.assert_allclose(found, plain(X, y, [False] * X.shape[1]), 0, 1e-9)


@pytest.mark.parametrize("n_copies", [0, 100])
def test_stripes_compute_each_pair_once(client, monkeypatch, n_copies):
    """Copies have more ties than a list keeps, so their rows are scanned too."""
    rng, blocks, push = np.random.default_rng(0), [], ScreenedSearch.push
    X, y = rng.normal(size=(400, 6)), rng.choice(3, 400, p=[0.7, 0.29, 0.01])
    X[:n_copies] = X[0]
    monkeypatch.setattr(
        "nearhit._relief.backends.screens.backend.FEWEST_ROWS", 999
    )  # so no wider lists
    monkeypatch.setattr(ScreenedSearch, "push", lambda *a: blocks.append(a[2:4]) or push(*a))
    in_stripes(ReliefF, reference.relieff, X, y)
    stripes = [(start, min(start + 128, 400)) for start in range(0, 400, 128)]
    assert sorted(blocks) == list(combinations_with_replacement(stripes, 2))


@pytest.mark.usefixtures("kept_copies")
def test_workers_whose_screens_differ_share_no_lists(client, monkeypatch):
    X, y = problem(n=150, missing_share=0)
    factors, choose = [1, 0.5], ManhattanScreen._choose_unit
    monkeypatch.setattr(ManhattanScreen, "_choose_unit", lambda *a: choose(*a) * factors.pop())
    in_stripes(ReliefF, reference.relieff, X, y)
    assert not factors


def test_idle_rows_are_skipped_on_a_cluster(client, capsys):
    rng = np.random.default_rng(0)
    X, y = rng.standard_cauchy((600, 4)) ** 3, rng.integers(2, size=600)
    estimator = ReliefF(scale="range", ramp=True, n_neighbors=3)
    assert_same(estimator, X, y, X, y, device="dask", verbose=True)
    assert "are skipped" in capsys.readouterr().err


def test_a_worker_counts_identical_rows(client, capsys):
    X, y = problem(n=2500, missing_share=0)
    assert_same(ReliefF(), X[:, 3:], y, X[:, 3:], y, device="dask", verbose=True)
    assert "identical rows, in one worker" in capsys.readouterr().err


def test_an_open_client_leaves_a_table_in_memory_alone(client, monkeypatch):
    monkeypatch.setattr(cluster.Cluster, "__init__", lambda *_: pytest.fail("it was used"))
    assert ReliefF().fit(*problem()).n_rows_used_ == 70


def test_a_fit_may_itself_be_a_task(client):
    X, y = problem()
    fits = [client.submit(ReliefF(device="dask").fit, X, y, pure=False) for _ in range(2)]
    for fit in fits:
        found = fit.result(timeout=60).feature_importances_
        np.testing.assert_allclose(found, ReliefF().fit(X, y).feature_importances_, 0, 1e-9)


def test_near_copies_are_found_across_parts(in_parts):
    X, y = problem(n=90)
    X = np.c_[X, X[:, [0]] * [-1, 2, 3, 4], X[:, [3]] + [1, 2, 3, 4]]
    X[0, 6] = 1000  # which is clipped first
    assert_same(ReliefF(categorical_features=[3, 10, 11, 12, 13]), *lazy(X, y))


@pytest.mark.parametrize("seed", range(10))
def test_parts_give_the_plain_scores_on_awkward_tables(in_parts, seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, cases.STYLES[seed % 8], a=rng.choice([1, 3, 9, 17]))
    y, neighbours = cases.labels(rng, len(X)), cases.neighbour_options(rng)
    estimator = [
        ReliefF(**neighbours, merit=seed == 0),
        RReliefF(**neighbours),
        nearhit.Relief(),
        nearhit.ContextualMerit(),
        ReliefF(**neighbours),
    ][seed % 5]
    y = cases.numbers(rng, len(X)) if isinstance(estimator, RReliefF) else y
    options = cases.metric_options(rng, nominal) | {"categorical_features": nominal}
    if seed % 8 == 3:  # such a ramp on a column with an outlier and missing values is refused
        options["ramp"] = True
    estimator.set_params(**options, n_iterations=[None, None, len(X) // 2 + 1][seed % 3])
    with forced_backend("numpy" if seed % 4 == 2 else "compiled"):
        assert_same(estimator, *lazy(X, y, rows=max(1, len(X) // 3)))


@pytest.mark.parametrize(
    "estimator",
    [
        nearhit.TuRF(ReliefF(categorical_features=[3, 4]), n_features_to_select=3, step=3),
        nearhit.VLSRelief(RReliefF(n_iterations=20), subset_size=4, n_subsets=2),
        nearhit.IterativeRelief(ReliefF(n_iterations=20), max_iter=2),
        ReliefF(cost_matrix=[[0, 9, 1], [1, 0, 1], [1, 1, 0]], cost_rule="sample"),
        ReliefF(cost_matrix=[[0, 9, 1], [1, 0, 1], [1, 1, 0]], cost_rule="diff"),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_wrappers_and_costs_on_parts_sorted_by_class(in_parts, estimator):
    X, y = problem()
    assert_same(estimator, *lazy(X[np.argsort(y)], np.sort(y)))


def test_a_table_in_memory_goes_in_parts_if_it_fits_no_worker(client, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "capacity_of", lambda _: 1e6)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 400)), rng.integers(2, size=90)
    assert_same(ReliefF(ramp={0: (0, 1e-4)}), X, y, X, y, device="dask", verbose=True)
    assert "2 worker(s): the table lies in 4 parts" in capsys.readouterr().err
    assert_same(ReliefF(), X[:, :9], y, X[:, :9], y, device="dask", verbose=True)
    assert "2 worker(s): the table goes whole" in capsys.readouterr().err


def test_blocks_shrink_until_their_ties_fit(client, monkeypatch):
    force_parts(monkeypatch, 2)
    monkeypatch.setattr("nearhit._relief.cluster.partitioned._MOST_ENTRIES", 1500)
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(200, 1)), rng.integers(2, size=200)
    merged, merge = [], tasks.NeighborArrays.open
    monkeypatch.setattr(tasks.NeighborArrays, "open", lambda s: merged.append(s) or merge(s))
    assert_same(ReliefF(n_neighbors=2, n_iterations=60), *lazy(X, y))
    assert 0 < max(len(each.members) for each in merged) <= 1500


@pytest.mark.parametrize("n_parts", [2, 10])
def test_a_chain_of_near_ties_runs_through_all_parts(client, monkeypatch, n_parts):
    force_parts(monkeypatch, n_parts)
    rng = np.random.default_rng(0)
    X = np.column_stack([np.append(rng.permutation(39) * 9e-12, 1), rng.normal(size=40)])
    estimator = ReliefF(n_neighbors=1, feature_weights=[1, 0], n_iterations=4)
    assert_same(estimator, *lazy(X, np.arange(40) % 2))


def mixed_frame(n=60):
    """Sorted columns give each partition other ranges, categories and dtypes."""
    rng = np.random.default_rng(0)
    rising, early = np.sort(rng.integers(300, size=n)), np.arange(n) < 25
    frame = pd.DataFrame(
        {
            "float": rng.normal(size=n).astype(np.float32),
            "tiny": np.where(early, 0, rng.normal(size=n) * 1e-200),
            "rising": rising - 100,
            "huge": 2**62 + rising,
            "nullable": pd.array(rising, "Int64"),
            "text": rng.choice(list("abc"), n).astype(object) + np.where(early, "", "!"),
            "category": pd.Categorical(rising // 50),
            "codes": rising // 2,
            "flag": rng.random(n) < 0.5,
            "time": pd.to_datetime(1.6e18 + rising * 1024),
            "late": np.where(early, None, rng.choice(["u", "v"], n)),
            "empty": np.nan,
        }
    )
    frame.loc[early, ["nullable"]] = pd.NA
    frame.loc[[3, 40], ["time", "category", "float"]] = None
    return frame, pd.Series(rng.choice(["no", "yes"], n))


@pytest.mark.parametrize(
    "columns", [slice(None), ["rising", "codes"], ["huge", "codes", "flag"]], ids=str
)
@pytest.mark.slow
def test_data_frames_keep_their_kinds_in_uneven_partitions(way, columns):
    X, y = mixed_frame()
    X = X[columns]
    pieces = [dask.delayed(X.iloc[a:b]) for a, b in [(0, 1), (1, 1), (1, 25), (25, 42), (42, 60)]]
    lazy_X, lazy_y = dd.from_delayed(pieces, meta=X.iloc[:0]), dd.from_pandas(y, npartitions=2)
    assert_same(ReliefF(categorical_features=["codes"]), lazy_X, lazy_y, X, y)


def test_arrays_of_unknown_length_and_masked_ones(way):
    X, y = problem(missing_share=0)
    lazy_X, lazy_y, _, _ = lazy(X, y)
    kept = X[:, 1] > -1
    assert_same(ReliefF(), lazy_X[lazy_X[:, 1] > -1], y[kept], X[kept], y[kept])
    assert_same(ReliefF(), da.ma.masked_greater(lazy_X, 1), lazy_y, np.ma.masked_greater(X, 1), y)


def test_x_and_y_stay_together_through_a_shuffle(client):
    X, y = problem(n=200)
    frame = pd.DataFrame(X).add_prefix("f")
    mixed = dd.from_pandas(frame.assign(target=y), 3).map_partitions(lambda p: p.sample(frac=1))
    assert_same(ReliefF(), mixed[list(frame)], mixed["target"], frame, y)


def test_a_partition_that_comes_back_changed_is_noticed():
    X, _ = problem()
    common, mark = parts._survey(X, "auto")
    np.testing.assert_array_equal(parts._conform(X, "auto", common, mark).numbers, X)
    with pytest.raises(ValueError, match="no longer matches y"):
        parts._conform(X[::-1], "auto", common, mark)


def test_max_time_scores_the_rows_that_were_reached(way):
    lazy_X, lazy_y, X, y = lazy(*problem(n=300), rows=300)
    timed = ReliefF(max_time=1e-9).fit(lazy_X, lazy_y)
    assert 1 < timed.n_rows_used_ < 300
    plain = ReliefF(n_iterations=timed.n_rows_used_).fit(X, y)
    np.testing.assert_allclose(timed.feature_importances_, plain.feature_importances_, 0, 1e-9)
    np.testing.assert_allclose(timed.standard_errors_, plain.standard_errors_, 0, 1e-9)


def test_a_fit_leaves_nothing_behind_and_pickles_alone(client, way):
    lazy_X, lazy_y, X, _ = lazy(*problem())
    fitted = ReliefF(2).fit(lazy_X, lazy_y)
    saved = pickle.dumps(fitted)
    assert b"dask" not in saved and b"distributed" not in saved and b"cluster" not in saved
    assert pickle.loads(saved).transform(X).shape == (70, 2)
    for _ in range(200):
        if not (left := dict(client.cluster.scheduler.tasks)):
            break
        time.sleep(0.05)
    assert not left


def test_transform_stays_lazy():
    X, y = problem()
    frame = pd.DataFrame(X).add_prefix("f")
    for data, collection in [(X, da.from_array(X, 30)), (frame, dd.from_pandas(frame, 3))]:
        fitted = ReliefF(2).fit(data, y)
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed")):
            kept = fitted.transform(collection)
        np.testing.assert_array_equal(kept.compute(scheduler="sync"), fitted.transform(data))
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(collection[list(frame)[::-1]])
    with pytest.raises(ValueError, match="set_output would gather"):
        fitted.set_output(transform="pandas").transform(collection)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (nearhit.SURF(), "SURF"),
        (nearhit.TuRF(nearhit.MultiSURF()), "MultiSURF"),
        (nearhit.MuRelief(), "MuRelief"),
        (ReliefF(n_neighbors="best"), "n_neighbors='best'"),
        (ReliefF(diff=np.not_equal), "Your own diff"),
        (ReliefF(ramp={1: (0, 1e-5)}), "So narrow a ramp on column 1, which has missing values,"),
        (nearhit.SelectSignificant(), "SelectSignificant"),
    ],
)
def test_parts_refuse_by_name_what_needs_the_whole_table(in_parts, estimator, named):
    with pytest.raises(TooLargeError, match=f"^{named} needs the whole table.* MB.*more memory"):
        clone(estimator).fit(*lazy(*problem())[:2])


def test_a_partition_that_fits_no_worker_is_refused_before_it_is_computed(client):
    X = da.zeros((10**7, 10**5), chunks=(10**6, -1))
    with pytest.raises(TooLargeError, match=r"partition of X needs about 2,400,000 MB.*rechunk"):
        ReliefF().fit(X, [0, 1])


def test_bad_collections_are_named(in_parts):
    lazy_X, lazy_y, X, y = lazy(*problem())
    cells = X.astype(object)
    cells[-1, 2] = "n/a"
    for message, bad_X, bad_y in [
        ("70 rows but y has 69", lazy_X, lazy_y[1:]),
        ("1 dimension", lazy_X[:, 0], y),
        ("0 sample", lazy_X[:0], y[:0]),
        ("infinite value in column 0", lazy_X + np.inf, y),
        ("csr_array blocks", lazy_X.map_blocks(sparse.csr_array, meta=sparse.csr_array(X)), y),
        ("whether column 2 holds numbers", da.from_array(cells, (30, -1)), y),
    ]:
        with pytest.raises(ValueError, match=message):
            ReliefF().fit(bad_X, bad_y)
    with pytest.raises(ValueError, match="device='cuda' takes no Dask"):
        ReliefF(device="cuda").fit(lazy_X, y)


ENTRY_POINTS = {
    "row_scores": lambda scorer, X, y: nearhit.row_scores(scorer, X, y),
    "interactions": lambda scorer, X, y: nearhit.interactions(scorer, X, y),
    "StreamingRelief": lambda scorer, X, y: nearhit.StreamingRelief(scorer).partial_fit(X, y),
    **{
        name: lambda scorer, X, y, name=name: getattr(nearhit, name)(estimator=scorer).fit(X, y)
        for name in nearhit.__all__
        if name.endswith(("Classifier", "BackwardSelection", "Discretizer"))
    },
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_other_entry_points_refuse_by_name(name):
    lazy_X, lazy_y, X, y = lazy(*problem())
    for data in [(lazy_X, y), (dd.from_pandas(pd.DataFrame(X), 2), y), (X, lazy_y)]:
        with pytest.raises(ValueError, match=f"^{name} takes no Dask collection"):
            ENTRY_POINTS[name](ReliefF(), *data)
    with pytest.raises(ValueError, match=f"^{name} can't use device='dask'"):
        ENTRY_POINTS[name](ReliefF(device="dask"), X, y)


def test_metrics_and_plots_refuse_by_name():
    lazy_X, _, _, y = lazy(*problem())
    with pytest.raises(ValueError, match=r"^concept_variation takes no Dask"):
        nearhit.metrics.concept_variation(lazy_X, y)
    with pytest.raises(ValueError, match=r"^A plot takes no Dask"):
        nearhit.plot.pair(lazy_X, y, 0, 1)


@pytest.fixture
def table_file(tmp_path):
    X, y = problem()
    pd.DataFrame(X).add_prefix("f").assign(target=y).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_the_command_line_scores_on_the_cluster(client, table_file, capsys, monkeypatch):
    address = ("--scheduler", client.scheduler.address)
    engines = calls(monkeypatch, whole, "choose")
    assert scores(capsys, table_file, *address) == pytest.approx(
        scores(capsys, table_file), abs=1e-9
    )
    assert engines
    page = table_file.with_suffix(".html")
    said = run(capsys, "report", table_file, "-o", page, "--permutations", 19, *address).err
    assert "scored on the 2 worker(s)" in said and page.exists()
    assert "--scheduler serves find" in refusal(capsys, "compare", table_file, *address)[-1]
    assert "or --device" in refusal(capsys, "rank", table_file, "--device", "cuda", *address)[-1]


@pytest.mark.parametrize("address", ["", "http://127.0.0.1:1", "127.0.0.1:port"])
def test_a_malformed_address_is_named(table_file, capsys, address):
    (line,) = refusal(capsys, "rank", table_file, "--scheduler", address)
    assert "is no address of a Dask scheduler" in line


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_named(table_file, capsys, monkeypatch, listens):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        (line,) = refusal(capsys, "rank", table_file, "--scheduler", address)
    assert f"No Dask scheduler answered at {address}" in line
