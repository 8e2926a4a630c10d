"""A genome's study under the mixed model: its values, and what used to give false finds."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from clusters import local_client
from command import refusal, run
from files import write_vcf
from numpy.testing import assert_allclose
from scipy import optimize, stats

import nearhit
from benchmarks.genome_cohorts import as_genotypes, draw_calls, populations
from nearhit import NearhitWarning, SelectRelevant, find_variants
from nearhit._genome import kinship
from nearhit._runtime import memory

ALONE = {"estimator": SelectRelevant(pairs=None), "relatives": "ignore"}

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def backcross(rng, n_mice, n_chromosomes, per_chromosome):
    """Neighbours recombine in one mouse of ten."""
    switches = rng.random((n_mice, n_chromosomes, per_chromosome)) < 0.1
    switches[:, :, 0] = rng.random((n_mice, n_chromosomes)) < 0.5
    return (switches.cumsum(axis=2) % 2).reshape(n_mice, -1)


def polygenic(rng, calls):
    """With a heritability of a half."""
    genetic = stats.zscore(stats.zscore(calls) @ rng.normal(size=calls.shape[1]))
    return genetic + rng.normal(size=len(calls))


def kinship_of(calls):
    return (z := stats.zscore(calls)) @ z.T / calls.shape[1]


def test_values_are_those_of_reml_and_generalised_least_squares(rng):
    calls = draw_calls(rng, 300, 150, n_siblings=150, rarest=0.3, fst=0.01)
    y = stats.norm.ppf((stats.rankdata(polygenic(rng, calls)) - 0.5) / 300)
    found = find_variants(as_genotypes(calls, 50), y, **ALONE)

    def projection(share, matrix):
        inverse = np.linalg.inv(share * matrix + (1 - share) * np.eye(300))
        return inverse, inverse - np.outer(sums := inverse.sum(axis=0), sums) / sums.sum()

    def deviance(share):
        inverse, P = projection(share, kinship_of(calls))
        return 299 * np.log(y @ P @ y) - np.linalg.slogdet(inverse)[1] + np.log(inverse.sum())

    best = optimize.minimize_scalar(deviance, bounds=(0, 0.99)).x
    assert found.heritability == pytest.approx(best, abs=0.02)
    P, own = projection(found.heritability, kinship_of(calls[:, 50:]))[1], calls[:, :50]
    information = np.einsum("ij,ij->j", own, P @ own)
    beta = y @ P @ own / information
    se = np.sqrt((y @ P @ y - beta**2 * information) / 298 / information)
    variants = found.variants.sort_index()[:50]
    assert_allclose(variants["beta"], beta, atol=1e-5)
    # The few that show promise are guarded against an uneven variance.
    plain = 2 * stats.t.sf(np.abs(beta / se), 298)
    assert_allclose(variants["se"][plain > 0.01], se[plain > 0.01], rtol=0.03)
    assert_allclose(np.log(variants["trend_p"]), np.log(plain), rtol=0.15, atol=0.01)


def test_conjugate_gradients_give_what_the_matrix_does(rng, monkeypatch):
    calls = draw_calls(rng, 600, 1000, n_siblings=100, rarest=0.1)
    X, y = as_genotypes(calls, 100), polygenic(rng, calls) + populations(600)
    exact = find_variants(X, y, **ALONE)
    monkeypatch.setattr(kinship, "MOST_PEOPLE_OF_A_MATRIX", 0)
    iterated = find_variants(X, y, **ALONE)
    assert iterated.heritability == pytest.approx(exact.heritability, abs=0.05)
    first, second = (each.variants.sort_index() for each in (exact, iterated))
    assert np.log(first["trend_p"]).corr(np.log(second["trend_p"])) > 0.98
    assert iterated.inflation == pytest.approx(exact.inflation, rel=0.1)


@pytest.mark.parametrize("kind", ["number", "cases", "times", "gaps"])
def test_ancestry_needs_no_flag(rng, kind):
    calls, risk = draw_calls(rng, 400, 1200), 2 * populations(400) + rng.normal(size=400)
    times = rng.exponential(np.exp(-risk))
    y = {"cases": risk > 2, "times": np.rec.fromarrays([times < 1, np.minimum(times, 1)])}
    if kind == "gaps":  # as after shallow sequencing
        calls[rng.random(calls.shape) < 0.2] = -1
    X, y = as_genotypes(calls, 100), y.get(kind, risk)
    with pytest.warns(NearhitWarning, match="inflation"):
        assert len(find_variants(X, y, dependence=None, **ALONE).signals) > 1
    found = find_variants(X, y, **ALONE)
    assert found.signals.empty and found.inflation == pytest.approx(1, abs=0.2)


def test_a_shared_nest_is_mostly_allowed_for_with_no_flag(rng):
    """Only the nest matters. The kinship alone has a heritability of 0.57, and a mean χ² of 1.5."""
    strains = rng.integers(2, size=(8, 100, 12), dtype=np.int8)
    parents = strains[rng.integers(8, size=(60, 2, 2, 100)), np.arange(100)].repeat(8, axis=0)
    inherited = np.where(rng.random((480, 2, 100, 1)) < 0.5, parents[:, :, 0], parents[:, :, 1])
    X = as_genotypes(inherited.sum(axis=1).reshape(480, -1), 120)
    found = find_variants(X, rng.normal(size=60).repeat(8) + rng.normal(size=480), **ALONE)
    assert found.heritability < 0.35
    assert np.nanmean(stats.chi2.isf(found.variants["trend_p"], 1)) < 1.35


def test_calls_that_are_missing_in_cases_are_no_evidence(rng):
    calls, is_case = rng.binomial(2, 0.3, (400, 40)), np.arange(400) < 200
    calls[:120, 3] = calls[60:180, 25] = calls[:120, 26] = -1
    found = find_variants(as_genotypes(calls, 10), is_case)
    assert found.signals.empty and found.pairs.empty


def test_markers_typed_only_in_the_extremes_are_no_evidence(rng):
    calls = backcross(rng, 250, 10, 4)
    y = calls[:, 0] + rng.normal(size=250)
    calls[np.abs(stats.rankdata(y) - 125) < 80, 1::2] = -1
    found = find_variants(as_genotypes(calls, 4), y)
    assert found.signals["name"].tolist() == ["rs1"] and found.pairs.empty


def test_dosages_serve_the_effects_the_kinship_and_the_pairs(rng, tmp_path):
    calls = rng.binomial(2, 0.5, (400, 40))
    dosages = np.abs(calls - rng.uniform(0, 0.4, calls.shape)).round(2)
    y = dosages[:, 0] + 2 * ((calls[:, 15] == 1) == (calls[:, 35] == 1)) + rng.normal(size=400)
    path = write_vcf(tmp_path / "a.vcf", 1 + np.arange(40) // 10, dosages.T, "DS")
    with pytest.warns(NearhitWarning, match="find uses them"):
        X = nearhit.read_genotypes(path)[0]
    found = find_variants(X, y)
    assert found.pairs[["first", "second"]].to_numpy().tolist() == [["v15", "v35"]]
    assert any("kinship of 40 variants" in note for note in found.notes)
    line = stats.linregress(dosages[:, 0], y)
    for dependence in ("auto", None):  # ten variants give no kinship
        row = find_variants(X[:, :10], y, dependence=dependence, **ALONE).variants.loc[0]
        assert row["beta"] == pytest.approx(line.slope, rel=0.005) and row["n"] == 400


def test_a_cross_has_one_row_for_each_signal(rng):
    calls = backcross(rng, 400, 4, 12)
    apart = calls[:, 18] != calls[:, 30]
    y = 1.5 * (calls[:, 1] + calls[:, 10]) + 2 * apart + rng.normal(size=400)
    X = as_genotypes(calls, 12)
    X.variants["position"] *= 500
    found = find_variants(X, y)
    assert set(found.signals["name"]) == {"rs2", "rs11", "rs19", "rs31"}
    assert found.variants["selected"].sum() > 12
    (pair,) = found.pairs.itertuples()
    assert (pair.first, pair.second, pair.absent_on) == ("rs19", "rs31", ()) and pair.members


def test_a_near_copy_stands_in(rng):
    calls = rng.binomial(2, 0.4, (400, 30))
    calls[2:, 1], calls[150:, 2] = calls[2:, 0], calls[150:, 0]
    (signal,) = find_variants(
        as_genotypes(calls, 10), calls[:, 0] + rng.normal(size=400)
    ).signals.itertuples()
    assert {signal.name, *signal.stand_ins} == {"rs1", "rs2"} and "rs3" in signal.members


def test_a_pair_of_one_scale_is_said_to_be(rng):
    calls = rng.binomial(2, 0.5, (500, 30))
    y = np.exp(calls[:, 0] + calls[:, 10] + rng.normal(0, 0.3, 500))
    found = find_variants(as_genotypes(calls, 10), y)
    assert "log" in found.pairs.set_index(["first", "second"]).loc[("rs1", "rs11"), "absent_on"]
    assert "pairs that interact: 0 of" in repr(found) and "not on this scale" in found.to_text()


@pytest.mark.parametrize(
    ("n_variants", "note"), [(300, "the tested stretch, of 10"), (12, "no kinship, with under 20")]
)
def test_the_fallbacks_are_named(rng, n_variants, note):
    calls = draw_calls(rng, 300, n_variants, rarest=0.2, linkage=0)
    found = find_variants(as_genotypes(calls, 300), calls[:, 5] + rng.normal(size=300), **ALONE)
    assert found.signals["name"].tolist() == ["rs6"] and note in " ".join(found.notes)


def test_few_variants_of_many_families_get_genomic_control(rng):
    families = rng.integers(8, size=600)
    calls = rng.binomial(2, rng.uniform(0.2, 0.8, (8, 15))[families])
    X, y = as_genotypes(calls, 1), rng.normal(size=8)[families] + rng.normal(size=600)
    found, plain = find_variants(X, y), [stats.pearsonr(each, y).pvalue for each in calls.T]
    assert min(plain) < 0.05 / 15 and found.signals.empty and found.pairs.empty
    assert found.inflation == pytest.approx(1 / (1 + 2.33 / 15**0.5), rel=0.1)
    assert any(note.startswith("genomic control") for note in found.notes)
    adjusted = find_variants(X, y, pd.DataFrame({"family": pd.Categorical(families)}))
    assert not any(note.startswith("genomic control") for note in adjusted.notes)


@pytest.fixture
def files(rng, tmp_path, monkeypatch):
    """Three chromosomes in a file each, and all in one. Trait A follows s0, and B/2 follows s20."""
    monkeypatch.chdir(tmp_path)
    calls, people = rng.binomial(2, 0.4, (200, 30)), [f"p{n}" for n in range(200)]
    for name, own in {"all": np.arange(30), **dict(enumerate(np.split(np.arange(30), 3)))}.items():
        about = {"iid": people, "sid": [f"s{n}" for n in own], "chromosome": 1 + own // 10}
        to_bed(f"{name}.bed", calls[:, own].astype(float), about)
    traits = pd.DataFrame(calls[:, [0, 20]] + rng.normal(size=(200, 2)), columns=["A", "B/2"])
    traits.loc[:29, "B/2"] = np.nan
    traits = traits.assign(NAME=[f"mouse{n}" for n in range(200)])
    traits.set_axis(pd.Index(people, name="IID")).to_csv("traits.txt", sep=" ", na_rep="NA")
    return traits


def test_several_files_are_one_study(files, capsys):
    flags = ["--phenotype", "traits.txt", "--target", "A", "--format", "csv"]
    whole = run(capsys, "find", "all.bed", *flags).out
    assert run(capsys, "find", "0.bed", "1.bed", "2.bed", *flags).out == whole
    assert "given twice" in refusal(capsys, "find", "0.bed", "0.bim", *flags)[-1]
    assert "Only a genome" in refusal(capsys, "find", "traits.txt", "0.bed")[-1]


def test_several_traits_share_one_kinship(files, monkeypatch):
    made, start = [], kinship.Kinship.__init__
    monkeypatch.setattr(kinship.Kinship, "__init__", lambda *given: made.append(start(*given)))
    found = nearhit.find("all.bed", ["A", "B/2"], phenotype="traits.txt")
    assert len(made) == 1 and [len(each.people) for each in found.values()] == [200, 170]
    by_frame = find_variants(nearhit.read_genotypes("all.bed")[0], files[["A", "B/2"]])
    for name, cause in (("A", "s0"), ("B/2", "s20")):
        alone = nearhit.find("all.bed", name, phenotype="traits.txt")
        assert found[name].signals["name"].tolist() == [cause] and found[name].target == name
        betas = [
            each.variants["beta"].sort_index() for each in (found[name], by_frame[name], alone)
        ]
        assert_allclose(betas[0], betas[1], atol=1e-6)
        assert_allclose(betas[0], betas[2], atol=0.01)  # whose kinship has its own frequencies


def test_several_traits_in_the_commands(files, capsys, tmp_path):
    given = ["all.bed", "--phenotype", "traits.txt", "--target", "A-B/2"]
    table = pd.read_csv(io.StringIO(run(capsys, "find", *given, "--format", "csv").out))
    assert table.groupby("target")["name"].first().to_dict() == {"A": "s0", "B/2": "s20"}
    results = json.loads(run(capsys, "find", *given, "--format", "json").out)
    assert [each["rows"] for each in results] == [200, 170]
    assert "\nB/2\nvariant" in run(capsys, "find", *given).out
    run(capsys, "find", *given, "-o", "found.csv")
    assert sorted(path.name for path in tmp_path.glob("found*")) == ["found.A.csv", "found.B_2.csv"]
    assert pd.read_csv("found.B_2.csv")["name"][0] == "s20"
    assert "names 'C'" in refusal(capsys, "find", *given[:-1], "A,C")[-1]


@pytest.mark.parametrize("target", ["NAME", "A,NAME"])
def test_an_id_is_no_phenotype(files, capsys, target):
    lines = refusal(capsys, "find", "all.bed", "--phenotype", "traits.txt", "--target", target)
    assert "200 classes in 200 rows, as an ID would" in lines[-1]
    assert not any("mixed model" in line for line in lines)


def test_a_study_too_large_is_refused_before_it_starts(rng, monkeypatch):
    X = as_genotypes(rng.binomial(2, 0.4, (2000, 30)))
    monkeypatch.setattr(memory, "free_bytes", lambda: 10**8)
    monkeypatch.setattr("nearhit._genome.analysis.search_relatives", None)
    with pytest.raises(MemoryError, match=r"2,000 people × 30 variants needs about 0\.5 GB"):
        find_variants(X, rng.normal(size=2000))


@pytest.mark.slow
def test_a_cluster_scans_the_pairs(rng):
    distributed = pytest.importorskip("distributed")
    calls = rng.binomial(2, 0.5, (300, 400))
    y = 2 * ((calls[:, 70] == 1) == (calls[:, 370] == 1)) + rng.normal(size=300)
    X = as_genotypes(calls, 50)
    with local_client() as client, distributed.get_task_stream(client) as tasks:
        spread = find_variants(X, y, estimator=SelectRelevant(device="dask"))
    assert tasks.data and spread.pairs[["first", "second"]].to_numpy().tolist() == [
        ["rs71", "rs371"]
    ]
    threads = find_variants(X, y, estimator=SelectRelevant(n_jobs=2))
    assert_allclose(spread.variants["score"], threads.variants["score"])
