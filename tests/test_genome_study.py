"""`find_variants`, and `nearhit find` on a genome."""

import io
import json
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from command import refusal, run
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import nearhit
from benchmarks.genome_cohorts import as_genotypes, draw_calls, populations
from benchmarks.genome_errors import tagged_third
from nearhit import NearhitWarning, SelectRelevant, find_relatives, find_variants
from nearhit._genome import relatives
from nearhit._runtime import progress
from nearhit._runtime.workers import forced_backend

COHORT = str(Path(__file__).parents[1] / "examples" / "cohort")
FIND = ["find", f"{COHORT}.vcf.gz", "--phenotype", f"{COHORT}.pheno", "--jobs", "1"]
ALONE = {"estimator": SelectRelevant(pairs=None), "relatives": "ignore", "dependence": None}


@pytest.fixture(autouse=True)
def no_neighbors(monkeypatch):
    """As in a real genome, which has too many variants for them."""
    monkeypatch.setattr("nearhit._search.search.MOST_FEATURES_FOR_NEIGHBORS", 0)
    with forced_backend("numpy"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def cohort():
    X, y = nearhit.read_genotypes(f"{COHORT}.vcf.gz", phenotype=f"{COHORT}.pheno")
    return X, y, find_variants(X, y, nearhit.read_covariates(f"{COHORT}.covar", X), pcs=2)


def test_one_signal_is_one_row(cohort):
    X, y, found = cohort
    variants, calls = found.variants.set_index("name"), pd.DataFrame(np.asarray(X, float))
    calls.columns = X.columns
    assert sorted(found.signals["name"]) == ["rs1501", "rs251", "rs701"]
    assert {"rs252", "rs253"} <= set(variants.loc["rs251", "members"])
    assert variants.loc["rs252", "selected"] and variants.loc["rs252", "clump"] == "rs251"
    filled = calls[["rs251", "rs252"]].fillna(calls.mean())
    assert variants.loc["rs252", "r2"] == pytest.approx(filled["rs251"].corr(filled["rs252"]) ** 2)
    assert variants.loc["rs251", "direction"] == "more of class 2 with each A"
    expected = np.stack([calls.mean() / 2, calls.sum(), calls.count()], axis=1)
    assert_allclose(variants.loc[X.columns, ["frequency", "count", "n"]], expected)
    (pair,) = found.pairs.itertuples()
    cells = pd.Series(y.to_numpy() == 2, calls.index).groupby([calls["rs701"], calls["rs1501"]])
    assert (pair.first, pair.second, pair.linked) == ("rs701", "rs1501", False)
    assert_array_equal(pair.counts, cells.size().unstack())
    assert_allclose(pair.means, cells.mean().unstack())


def test_clumps_need_both_nearness_and_correlation(rng):
    calls = rng.binomial(2, 0.4, (500, 30))
    calls[:, [1, 8, 20]] = calls[:, [0]]
    calls[:, 1] = 2 - calls[:, 1]
    calls[:40, [1, 8, 20]] = rng.binomial(2, 0.4, (40, 3))
    y = calls[:, 0] + 0.6 * calls[:, 2] + rng.normal(0, 0.5, 500)
    X = as_genotypes(calls, per_chromosome=10)
    for given, members in (
        ({}, {"rs2", "rs9"}),
        ({"clump_kb": 100}, {"rs2"}),
        ({"clump_r2": 1}, set()),
    ):
        signals = find_variants(X, y, **ALONE, **given).signals.set_index("name")
        assert set(signals.loc["rs1", "members"]) == members
        assert set(signals.index) == {"rs1", "rs2", "rs3", "rs9", "rs21"} - members


def test_pairs_are_clumped(rng):
    calls = rng.binomial(2, 0.5, (600, 30))
    calls[60:, [1, 11]] = calls[60:, [0, 10]]
    odd = calls == 1
    y = 1.0 * (odd[:, 0] == odd[:, 10]) + (odd[:, 5] == odd[:, 25]) + rng.normal(0, 0.5, 600)
    pairs = find_variants(as_genotypes(calls, per_chromosome=10), y).pairs.set_index("first")
    both = (calls[:, 0] == 2) & (calls[:, 10] == 1)
    assert pairs.loc["rs1", "means"][2][1] == pytest.approx(y[both].mean())
    assert pairs["second"].to_dict() == {"rs1": "rs11", "rs6": "rs26"}
    assert set(pairs.loc["rs1", "members"]) == {("rs1", "rs12"), ("rs2", "rs11"), ("rs2", "rs12")}


def test_two_variants_that_tag_a_third_are_flagged(rng):
    with pytest.warns(NearhitWarning, match="linked.* rs1 × rs2"):
        found = find_variants(**tagged_third(rng, n_variants=20))
    assert found.pairs[["first", "second", "linked"]].to_numpy().tolist() == [["rs1", "rs2", True]]


@pytest.mark.parametrize("dependence", [None, "auto"])
@pytest.mark.parametrize("kind", ["number", "classes", "times"])
def test_effects_are_those_of_a_regression(rng, kind, dependence):
    calls, sex = draw_calls(rng, 800, 6, rarest=0.2, linkage=0), rng.integers(2, size=800)
    pc = rng.normal(size=800) + 0.3 * calls[:, 1]
    risk = 0.8 * calls[:, 0] + 0.5 * sex + 0.5 * pc - 1
    y, times = 170 + 9 * (risk + rng.normal(size=800)), rng.exponential(np.exp(-risk))
    if kind != "number":
        is_case = rng.random(800) < special.expit(risk)
        y = is_case if kind == "classes" else np.rec.fromarrays([times < 2, np.minimum(times, 2)])
    beside = pd.DataFrame({"SEX": sex, "PC1": pc})
    given = ALONE | {"dependence": dependence}  # six variants give no kinship
    found = find_variants(as_genotypes(calls), y, beside, **given).variants.sort_index()
    assert (abs(found["beta"] / found["se"]) > 3).tolist() == [True] + [False] * 5

    def model(*columns):
        design = np.column_stack([*columns, beside])
        if kind == "times":
            return sm.PHReg(y["f1"], design, y["f0"])
        return (sm.OLS if kind == "number" else sm.Logit)(y, sm.add_constant(design, False))

    start = np.append(0, model().fit(disp=0).params)
    for variant, row in found.iterrows():
        full = model(calls[:, variant])
        if kind == "number" or variant == 0:
            beta, se = (fit := full.fit(disp=0)).params[0], fit.bse[0]
        else:  # a slight effect gets one step from the covariates' model
            covariance = np.linalg.inv(-full.hessian(start))
            beta, se = covariance[0] @ full.score(start), covariance[0, 0] ** 0.5
        slack = {"number": 1e-6, "classes": 0.005, "times": 0.005}[kind]
        assert_allclose([row["beta"], row["se"]], [beta, se], rtol=0, atol=slack * se)


def test_effects_are_those_on_cases_whatever_their_name(rng):
    calls = rng.binomial(2, 0.5, (300, 3))
    is_case = rng.random(300) < 0.1 + 0.2 * calls[:, 2] + 0.5 * (calls[:, 0] == calls[:, 1])
    X = as_genotypes(calls, per_chromosome=1)
    coded, named = (find_variants(X, np.where(is_case, *y)) for y in ((2, 1), ("Case", "Control")))
    assert named.means_title == "share of 'Case'" and named.variants.loc[2, "beta"] > 0
    assert_allclose(*(each.variants[["beta", "sign"]] for each in (named, coded)), rtol=1e-6)
    assert_allclose(named.pairs["means"][0], coded.pairs["means"][0])


def test_twins_count_once_in_errors_and_in_the_inflation(rng):
    calls, y = draw_calls(rng, 200, 400), rng.normal(size=200)
    once = find_variants(as_genotypes(calls), y, **ALONE)
    twice = np.arange(400) // 2
    twins = find_variants(as_genotypes(calls[twice]), y[twice], groups=twice, **ALONE)
    assert_allclose(twins.variants["se"].sort_index(), once.variants["se"].sort_index(), rtol=0.01)
    assert twins.inflation == pytest.approx(once.inflation, rel=0.01)


def test_components_find_the_populations_and_end_the_inflation(cohort, rng):
    X, y = cohort[0], populations(600) + rng.normal(size=600)
    with pytest.warns(NearhitWarning, match="inflation is .* dependence=None"):
        plain = find_variants(X, y, **ALONE)
    chi2 = stats.chi2.isf(plain.variants["trend_p"], 1)
    assert plain.inflation == pytest.approx(np.median(chi2) / 0.454936, rel=1e-4)
    adjusted = find_variants(X, y, pcs=1, **ALONE)
    assert plain.inflation > 3 and len(plain.signals) > 5
    assert abs(adjusted.inflation - 1) < 0.15 and not len(adjusted.signals)


def test_components_are_those_of_the_thinned_common_autosomal_variants(rng):
    calls = draw_calls(rng, 300, 150, linkage=0, rarest=0.35, fst=0.02)
    rare, on_x = rng.binomial(2, 0.01, (300, 50)), rng.binomial(2, 0.5, (300, 10))
    X = as_genotypes(np.hstack([calls, rare, calls[:, [0] * 50], on_x]), per_chromosome=250)
    X.variants.loc[X.columns[250:], "chromosome"] = "chrX"
    with pytest.warns(NearhitWarning, match="only 150 variants"):
        found = nearhit.principal_components(X, 3)
    expected = np.linalg.svd(stats.zscore(calls), full_matrices=False)[0][:, :3]
    assert_allclose(np.abs(found.T @ expected), np.eye(3), atol=1e-3)


def test_kinship_is_that_of_plink2(cohort):
    # From plink2 --vcf examples/cohort.vcf.gz --make-king-table --king-table-filter 0.0884
    expected = {
        ("p8", "p594"): 0.5,
        ("p1", "p595"): 0.238606,
        ("p2", "p596"): 0.25589,
        ("p3", "p597"): 0.261283,
        ("p4", "p598"): 0.245806,
        ("p5", "p599"): 0.280651,
        ("p6", "p600"): 0.244613,
    }
    found = find_relatives(cohort[0], n_jobs=2).set_index(["IID1", "IID2"])
    assert found["kinship"].to_dict() == pytest.approx(expected, abs=1e-6)
    assert found["degree"].tolist() == [0, 1, 1, 1, 1, 1, 1]


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_kinship_of_every_pair_is_that_of_plink2(cohort, tmp_path):
    flags = f"--make-king-table --threads 1 --memory 700 --out {tmp_path}/k".split()
    subprocess.run(["plink2", "--vcf", f"{COHORT}.vcf.gz", *flags], check=True, capture_output=True)
    table = pd.read_csv(tmp_path / "k.kin0", sep="\t")
    pairs = (table[key].str[1:].astype(np.int64).to_numpy() - 1 for key in ("#IID1", "IID2"))
    found = relatives.kinship(cohort[0]._planes, np.ones(2400, bool), *pairs)
    assert_allclose(found, table["KINSHIP"], atol=1e-6)


@pytest.mark.parametrize("n_screened", [600, 4000])
def test_second_degree_relatives_pass_the_screens(rng, monkeypatch, n_screened):
    monkeypatch.setattr(relatives, "_SCREENED_VARIANTS", n_screened)
    calls = draw_calls(rng, 100, 6000, rarest=0.2, linkage=0)
    for child, parent in ((2, 0), (4, 2)):
        calls[child] = rng.binomial(1, calls[parent] / 2) + rng.binomial(1, calls[child] / 2)
    found = find_relatives(as_genotypes(calls, 300)).set_index(["IID1", "IID2"])["degree"]
    assert found.to_dict() == {("p1", "p3"): 1, ("p3", "p5"): 1, ("p1", "p5"): 2}
    kept = find_variants(
        as_genotypes(calls[:, :3000]), rng.normal(size=100), **ALONE | {"relatives": "drop"}
    )
    assert len(kept.people) == 98


def test_many_linked_variants_are_too_few_to_tell(rng):
    X = as_genotypes(draw_calls(rng, 200, 40).repeat(50, axis=1))
    with pytest.warns(NearhitWarning, match="too few to tell relatives from chance"):
        assert find_relatives(X).empty


def test_relatives_are_groups(cohort):
    X, y, _ = cohort
    found = find_variants(X, y, pcs=2, **ALONE | {"relatives": "group"})
    groups = np.arange(600)
    groups[593:] = 7, *range(6)
    by_hand = SelectRelevant(pairs=None).fit(X, y, found.people.iloc[:, 2:], groups).results_
    assert_allclose(found.variants["trend_p"].sort_index(), by_hand["trend_p"].sort_index(), 1e-6)
    assert "pairs of duplicates: 1; pairs of relatives of the first degree: 6" in found.notes


def test_sex_is_adjusted_for_whether_given_or_not(rng):
    calls, sex = rng.binomial(2, 0.5, (400, 20)), rng.integers(1, 3, 400)
    calls[sex == 1, 10:] = 2 * rng.integers(2, size=((sex == 1).sum(), 10))
    X, y = as_genotypes(calls, per_chromosome=10), 2 * sex + rng.normal(size=400)
    X.variants.loc[X.columns[10:], "chromosome"] = "23"
    found = find_variants(X, y, **ALONE)
    assert found.signals.empty and (found.people["SEX"].round() == sex).mean() > 0.99
    X.people["SEX"] = sex.astype(str)
    assert find_variants(X, y, **ALONE).signals.empty


def test_a_batch_of_missing_calls_is_pointed_out(rng):
    calls, y = rng.binomial(2, 0.3, (400, 5)), np.arange(400) < 200
    calls[:60, 3] = -1
    with pytest.warns(NearhitWarning, match="lacks a call.*: rs4"):
        find_variants(as_genotypes(calls), y, **ALONE)


def test_plots(cohort):
    found = cohort[2]
    _, (left, right) = pyplot.subplots(1, 2)
    assert nearhit.plot.manhattan(found, ax=left) is left
    points = {text.get_text(): text.xy for text in left.texts}
    scores = found.signals.set_index("name")["score"]
    assert {name: xy[1] for name, xy in points.items()} == scores.to_dict()
    assert_allclose(left.lines[-1].get_xydata()[[0, -1]], [points["rs701"], points["rs1501"]])
    drawn = nearhit.plot.qq(found, ax=right).collections[-1].get_offsets()
    assert_allclose(drawn[0], np.log10([2401, 1 / found.variants["trend_p"].min()]))
    assert right.texts[0].get_text() == f"λ = {found.inflation:.3f}"
    pyplot.close("all")


def test_the_command_gives_what_python_does(cohort, capsys, tmp_path, monkeypatch):
    found, pcs = cohort[2], tmp_path / "c.eigenvec"
    found.people[["IID", "PC1", "PC2"]].assign(PC3=0.5).to_csv(pcs, sep="\t", index=False)
    flags = ["--covar", f"{COHORT}.covar", "--covar", pcs, "--covar-name", "AGE,SEX,PC1-PC2"]
    monkeypatch.setattr(progress, "_SLOW", 0)
    monkeypatch.setattr("nearhit._io.loading.request._LONGEST_SILENCE", 0)
    out, err = run(capsys, *FIND, *flags, "--format", "json")
    result, columns = json.loads(out), ["p", "beta", "se", "frequency"]
    assert_allclose(pd.DataFrame(result["features"])[columns], found.variants[columns], rtol=1e-6)
    assert result["pairs"][0]["counts"] == found.pairs["counts"][0]
    assert result["inflation"] == pytest.approx(found.inflation) and len(result["relatives"]) == 7
    assert "in 3 clumps" in err and "pairs that interact: 1 of 2,878,800, in 1 clump" in err
    for step in ("variants read: 2,400", "finding relatives 100%", "scanning pairs 100%"):
        assert f"nearhit: {step}" in err


def test_tables_and_csv_keep_names_as_text(capsys, tmp_path):
    for suffix in ("bed", "fam"):
        shutil.copy(Path(COHORT).with_name(f"study.{suffix}"), tmp_path)
    bim = Path(COHORT).with_name("study.bim").read_text()
    (tmp_path / "study.bim").write_text(bim.replace("snp18", "=a\x1b"))
    out = run(capsys, "find", tmp_path / "study.bed", "--top", "2", "--qq", tmp_path / "q.svg").out
    assert "\x1b" not in out and out.count("=a\\x1b") >= 5 and (tmp_path / "q.svg").exists()
    out = run(capsys, "find", tmp_path / "study.bed", "--format", "csv").out
    table = pd.read_csv(io.StringIO(out))
    assert len(table) == 120 and set(table["clump"][:2]) == {"'=a\\x1b", "snp84"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("study.bed --pcs 500", "--pcs is 500, with 400 people"),
        ("study.bed --clump-r2 2", "--clump-r2 is 2.0"),
        ("study.bed --covar-name AGE", "--covar-name picks columns of a file"),
        ("study.bed --covar traits.txt --covar-name AGE", "--covar-name names 'AGE'"),
        ("mouldings.csv --pcs 2", "--pcs applies only to a .bed"),
    ],
)
def test_mistakes_name_the_flag(capsys, monkeypatch, flags, message):
    monkeypatch.chdir(Path(COHORT).parent)
    assert re.search(message, refusal(capsys, "find", *flags.split())[-1])


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_ends_the_scan(cohort, capsys, monkeypatch, tmp_path, jobs):
    from nearhit._search import scan

    scan_blocks, started = scan.scan_blocks, []

    def interrupted(planes, task):
        if task == (0, range(0, 128, 128)):
            signal.pthread_kill(main_thread, signal.SIGINT)
        started.append(task)
        return scan_blocks(planes, task)

    main_thread = threading.get_ident()
    monkeypatch.setattr(scan, "scan_blocks", interrupted)
    monkeypatch.setattr(scan, "_WORK_OF_A_TASK", 1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(SystemExit, match="130"):
            run(capsys, *FIND[:-1], jobs, "--relatives", "ignore", "-o", tmp_path / "found.csv")
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(started) <= 5 and not list(tmp_path.iterdir())  # of 190 tasks
