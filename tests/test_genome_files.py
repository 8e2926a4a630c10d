"""VCF, BCF, PGEN and BGEN, PLINK's filters, and covariate files."""

import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from bgen import BgenWriter
from command import refusal, run, scores
from numpy.testing import assert_array_equal

from benchmarks.genome_cohorts import as_genotypes, draw_calls, vcf_text
from nearhit import NearhitWarning, read_covariates, read_genotypes, read_table
from nearhit._io.genomes import intake

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no cyvcf2 or pgenlib")

NA = np.nan
HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=X>
##contig=<ID=Y>
##contig=<ID=MT>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT p1 p2 p3 p4 p5
""".replace(" ", "\t")
# Each site, and the copies of ALT that plink2 --vcf-half-call missing --max-alleles 2 gives it.
ODD_SITES = {
    "1 100 plain A G . . . GT 0/0 0/1 1/1 ./. 1|0": [0, 1, 2, NA, 1],
    "1 200 three A G,T . . . GT 0/2 1/2 2/2 0/1 0/0": None,
    "1 300 half A G . . . GT 0/. ./1 1/. . 0/1": [NA, NA, NA, NA, 1],
    "1 400 haploid A G . . . GT 0 1 0/1 . 1/1": [0, 2, 1, NA, 2],
    "1 500 . A . . . . GT 0/0 0/0 0/0 ./. 0/0": [0, 0, 0, NA, 0],
    "1 600 both AT A . . . GT:DS 0/0:0.5 0/1:0.6 1/1:1.95 0/1:1.08 ./.:.": [0, 1, 2, 1, NA],
    "X 100 x A G . . . GT 0 1 0/1 1/1 0/0": [0, 2, 1, 2, 0],
    "Y 100 y A G . . . GT 0 1 . . .": [0, 2, NA, NA, NA],
    "MT 100 mt A G . . . GT 0 1 1 0 0": [0, 2, 2, 0, 0],
}
EXPORTS = {
    "vcf.gz": "--export vcf bgz",
    "bcf": "--export bcf",
    "bgen": "--export bgen-1.2 bits=8",
    "pgen": "--make-pgen",
}
RNG = np.random.default_rng(0)
CALLS = draw_calls(RNG, 50, 300, rarest=0.02).astype(float)
CALLS[RNG.random(CALLS.shape) < 0.2 * np.outer(RNG.random(50), RNG.random(300))] = NA
X = as_genotypes(np.nan_to_num(CALLS, nan=-1), per_chromosome=100)
IDS = pd.DataFrame({"FID": [f"f{k // 2}" for k in range(50)], "IID": X.people["IID"]})


def plink2(arguments):
    if not shutil.which("plink2"):
        pytest.skip("plink2 is not installed")
    words = ["plink2", *arguments.split(), "--threads", "1", "--memory", "700"]
    subprocess.run(words, check=True, capture_output=True)


def write_vcf(sites):
    Path("odd.vcf").write_text(HEADER + "".join(site.replace(" ", "\t") + "\n" for site in sites))
    return "odd.vcf"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """s.bed and s.vcf, in blocks of 128 variants."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(intake, "_CALLS_AT_ONCE", 1)
    about = {"fid": IDS["FID"], "iid": IDS["IID"], "pheno": 1 + np.arange(50) % 2, "sid": X.columns}
    about |= {"chromosome": X.variants["chromosome"], "bp_position": X.variants["position"]}
    to_bed("s.bed", CALLS, about | {"allele_1": ["A"] * 300, "allele_2": ["G"] * 300})
    Path("s.vcf").write_text(vcf_text(X))


def read(file, **given):
    return read_genotypes(file, phenotype=False, **given)[0]


@pytest.mark.parametrize("format", EXPORTS)
def test_every_format_gives_what_the_bed_does(format, capsys):
    plink2(f"--bfile s {EXPORTS[format]} --out e")
    IDS.assign(height=np.arange(50.0) ** 0.5)[::-1].to_csv("p.txt", sep=" ", index=False)
    found, y = read_genotypes(f"e.{format}", phenotype="p.txt")
    assert_array_equal(np.asarray(found), CALLS)
    assert found.variants.to_dict("index") == X.variants.to_dict("index")
    assert y.tolist() == pytest.approx(np.arange(50.0) ** 0.5)
    own = read_genotypes(f"e.{format}")[1]
    assert own is None if "cf" in format else own.tolist() == [1, 2] * 25
    flags = ["--phenotype", "p.txt", "--chr", "2", "--maf", "0.1"]
    assert scores(capsys, f"e.{format}", *flags) == scores(capsys, "s.bed", *flags)


@pytest.mark.parametrize("format", [None, *EXPORTS, "bed"])
def test_odd_calls_are_those_of_plink2(format):
    file = write_vcf(ODD_SITES)
    if format:
        Path("sex").write_text("#IID SEX\np1 1\np2 1\np3 2\np4 2\np5 2\n")
        plink2("--vcf odd.vcf --vcf-half-call missing --update-sex sex --make-pgen --out o")
        two = "--max-alleles 2" * (format in ("bed", "bgen"))  # these it can't write otherwise
        plink2(f"--pfile o {two} {EXPORTS.get(format, '--make-bed')} --out e")
        file = f"e.{format}"
    found = read(file)
    assert_array_equal(np.asarray(found).T, [calls for calls in ODD_SITES.values() if calls])
    assert found.columns.tolist() == ["plain", "half", "haploid", "1:500", "both", "x", "y", "mt"]
    assert found.variants.loc["both", ["allele1", "allele2"]].tolist() == ["A", "AT"]
    if format not in ("bed", "bgen"):
        with pytest.warns(NearhitWarning, match="1 site with more than two alleles"):
            read(file)


@pytest.mark.parametrize("format", [None, "pgen", "bgen"])
def test_dosages_become_the_calls_of_plink2(format):
    file = write_vcf(
        ["1 1 a A G . . . DS 0.09 0.11 1.08 1.5 .", "1 2 b A G . . . DS 2 1.92 0 1 0.8"]
    )
    if format:
        plink2(f"--vcf odd.vcf dosage=DS {EXPORTS[format]} --out e")
    found = read(f"e.{format}" if format else file)
    assert_array_equal(np.asarray(found).T, [[0, NA, 1, NA, NA], [2, 2, 0, 1, NA]])
    with pytest.warns(NearhitWarning, match=r"3 dosages \(30.0%\)"):
        read(file)


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ("1 1 a A G . . . GT 0/0/1 0/1 0/1 0/1 0/1", "over two alleles"),
        ("1 1 a A G . . . GT 0/0 0/1 0/1", "malformed at record 1"),
        ("1 1 a A G . . . DS 0 1 2 3 0", "not from 0 to 2"),
        ("1 1 a A G . . . DP 9 9 9 9 9", "neither GT"),
        ("1 1 a A G,T . . . GT 0 0 0 0 0", "Every variant has more than two"),
    ],
)
def test_a_vcf_that_makes_no_calls_is_refused(site, message):
    with pytest.raises(ValueError, match=message):
        read(write_vcf([site]))


@pytest.mark.parametrize("format", ["vcf", "gz", *EXPORTS])
def test_a_truncated_file_is_an_error(format):
    if format in EXPORTS:
        plink2(f"--bfile s {EXPORTS[format]} --out s")
    Path("s.gz").write_bytes(gzip.compress(Path("s.vcf").read_bytes()))
    whole = (file := Path(f"s.{format}")).read_bytes()
    assert_array_equal(np.asarray(read(file)), CALLS)
    # 28 bytes are BGZF's last block, and 3 leave a VCF's last call a haploid one.
    for size in [len(whole) // 2, *(len(whole) - lost for lost in (1, 3, 28, 29, 500)), 400]:
        file.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            read(file)


def test_a_bgen_needs_its_own_people_and_all_its_variants():
    def write(count):
        with BgenWriter("b.bgen", 3, samples=["a", "b", "c"]) as file:
            for at in range(count):
                file.add_variant(f"v{at}", ".", "1", at + 1, ["A", "G"], np.eye(3))
        Path("b.bgen.bgi").unlink(missing_ok=True)
        return Path("b.bgen").read_bytes()

    size, whole = len(write(1)), write(2)
    assert read("b.bgen").to_pandas().to_dict("list") == {"v0": [2, 1, 0], "v1": [2, 1, 0]}
    for people, message in (("a a\nb b", "has 2 people"), ("b b\na a\nc c", "another order")):
        Path("b.sample").write_text(f"ID_1 ID_2\n0 0\n{people}\n")
        with pytest.raises(ValueError, match=message):
            read("b.bgen")
    Path("b.sample").unlink()
    Path("b.bgen").write_bytes(whole[:size])
    with pytest.raises(ValueError, match="truncated"):
        read("b.bgen")


def test_a_pgen_needs_its_own_two_files(capsys):
    plink2("--bfile s --make-pgen vzs --out e")
    assert_array_equal(np.asarray(read("e")), CALLS)
    assert "is the input file" in refusal(capsys, "rank", "e.pgen", "-o", "e.psam")[-1]
    Path("e.psam").write_text("".join(Path("e.psam").read_text().splitlines(True)[:-1]))
    assert "does not match" in refusal(capsys, "rank", "e.pgen")[-1]
    Path("e.psam").unlink()
    assert "e.psam is missing. A .pgen needs" in refusal(capsys, "rank", "e.pgen")[-1]


def test_a_vcf_is_never_a_table_and_names_its_extra(capsys, monkeypatch):
    assert "--phenotype file" in refusal(capsys, "rank", "s.vcf")[-1]
    with pytest.raises(ValueError, match="read_genotypes"):
        read_table("s.vcf")
    Path("cut.txt").write_text("#CHROM" + Path("s.vcf").read_text().partition("#CHROM")[2])
    assert "needs its whole header" in refusal(capsys, "rank", "cut.txt")[-1]
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    assert 'pip install "nearhit[vcf]"' in refusal(capsys, "rank", "s.vcf")[-1]


FILTERS = "--keep keep --remove remove --chr 1,3 --extract extract --exclude exclude "
FILTERS += "--mind 0.08 --geno 0.1 --maf 0.125"


@pytest.fixture
def filtered():
    """The people and variants that pass, by the definitions."""
    IDS[:45].to_csv("keep", sep="\t", index=False, header=False)
    Path("remove").write_text("#IID\np3\np50\n")
    Path("extract").write_text("\n".join(X.columns[20:]))
    Path("exclude").write_text("rs30 rs31\nabsent\n")
    people, variants = np.delete(np.arange(45), 2), np.r_[20:29, 31:100, 200:300]
    people = people[np.isnan(CALLS[people][:, variants]).mean(axis=1) <= 0.08]
    variants = variants[np.isnan(CALLS[people][:, variants]).mean(axis=0) <= 0.1]
    frequencies = np.nanmean(CALLS[people][:, variants], axis=0) / 2
    return people, variants[np.minimum(frequencies, 1 - frequencies) >= 0.125]


@pytest.mark.parametrize("file", ["s.bed", "s.vcf"])
def test_filters(filtered, file, capsys):
    words, (people, variants) = FILTERS.replace("--", "").split(), filtered
    given = {k: float(v) if "." in v else v for k, v in zip(words[::2], words[1::2], strict=True)}
    found = read(file, **given)
    assert 20 < len(people) < 44 and 20 < len(variants) < 150
    assert_array_equal(np.asarray(found), CALLS[people][:, variants])
    assert found.people["IID"].tolist() == IDS["IID"][people].tolist()
    IDS.assign(y=np.arange(50) % 2 + 1).to_csv("p.txt", sep=" ", index=False)
    told = run(capsys, "inspect", file, "--phenotype", "p.txt", *FILTERS.split()).out
    dropped = dict(re.findall(r"--(\w+) dropped (\d+)", told))
    assert [dropped[k] for k in ("keep", "remove", "chr", "extract", "exclude", "mind")] == [
        *map(str, (5, 1, 100, 20, 2, 44 - len(people)))
    ]
    assert int(dropped["geno"]) + int(dropped["maf"]) == 178 - len(variants)


def test_filters_are_those_of_plink2(filtered):
    Path("remove").write_text("f1 p3\nf24 p50\n")
    plink2(f"--bfile s {FILTERS} --make-bed --out e")
    assert_array_equal(np.asarray(read("e.bed")), CALLS[filtered[0]][:, filtered[1]])


def test_women_do_not_lack_a_y():
    calls = [[0, 2], [1, NA], [2, NA]]
    to_bed("y.bed", calls, {"chromosome": ["1", "24"], "sex": [1, 2, 2]})
    assert read("y.bed", geno=0, mind=0).shape == (3, 2)
    assert read("y.bed", chr="chrY").columns.tolist() == ["sid2"]


@pytest.mark.parametrize(
    "listed",
    [
        "f1 p3\nf2 p5 0 0 1 -9\n",
        "\ufeffIID,FID\r\np3,f1\r\n\r\np5,f2\r\n",
        '"p3"\n"p5"',
        ["p3", "p5"],
    ],
)
def test_layouts_of_a_list_of_people(listed):
    if isinstance(listed, str):
        Path("list").write_bytes(listed.encode())
    for file in ("s.bed", "s.vcf"):
        kept = read(file, keep="list" if isinstance(listed, str) else listed)
        assert kept.people["IID"].tolist() == ["p3", "p5"]


def test_an_empty_list_leaves_nothing_out():
    Path("none").touch()
    assert read("s.bed", remove="none", exclude="none").shape == CALLS.shape


def test_select_keeps_its_own_keep(capsys):
    Path("list").write_text("p1\np2\np3\np4\n")
    out = run(capsys, "select", "s.bed", "--keep", "2", "--keep-people", "list").out
    assert [line.count(",") for line in out.splitlines()] == [2] * 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("s.bed --keep s.bim", "--keep names no one of the genome"),
        ("s.bed --extract s.fam", "--extract drops all 300 variants.* 'rs1'"),
        ("s.bed --chr X", "--chr drops all"),
        ("s.bed --maf 5", "--maf is 5.0"),
        ("s.bed --remove absent", "absent: No such file"),
        ("t.csv --maf 0.1", "--maf applies only to a .bed"),
    ],
)
def test_a_bad_filter_is_named(capsys, flags, message):
    Path("t.csv").write_text("a,b\n1,2\n3,4\n")
    assert re.search(message, refusal(capsys, "rank", *flags.split())[-1])


def test_covariate_files():
    found, table = read("s.vcf"), IDS.assign(PC1=np.arange(50) / 8, PC2=-9, PC3=0.5, AGE=40)
    table.loc[1:, "PC2"] = 1
    table[:0:-1].to_csv("old.eigenvec", sep=" ", index=False, header=False)
    table.rename(columns={"FID": "#FID"})[::-1].to_csv("new.cov", sep="\t", index=False)
    old = read_covariates("old.eigenvec", found, names="PC1")
    assert_array_equal(old["PC1"], [NA, *np.arange(1, 50) / 8])
    new = read_covariates("new.cov", found, names="AGE,PC1-PC2")
    assert new.columns.tolist() == ["AGE", "PC1", "PC2"]
    assert_array_equal(new[:2].astype(float), [[40, 0, NA], [40, 0.125, 1]])
    with pytest.raises(ValueError, match="names 'AGEE'"):
        read_covariates("new.cov", found, names="AGEE")
