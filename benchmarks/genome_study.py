"""`nearhit find` on a simulated genome study, beside PLINK, in one thread.

python -m benchmarks.genome_study SIMULATOR [--only accuracy formats timing memory] [--folder DIR]

SIMULATOR is a script that takes a seed, and writes study.bed, pheno.txt, covar.txt and truth.txt.
The phenotypes CC and QT follow truth.txt's two main effects and then its pair, on chromosomes 1 to
4, and also age, sex and population. POPONLY follows only the last three, and NOISE nothing.

It needs plink1.9 and plink2 on the path, and the `benchmark`, `all` and `pgen` extras. Studies that
are already in the folder are not simulated again.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nearhit as nh
from benchmarks.genome_cohorts import draw_calls, populations, variants_of

ALPHA, N_PCS, NEAR = 0.05, 4, 250_000
TRAITS = ["CC", "QT", "POPONLY", "NOISE"]
FIND = f"--phenotype pheno.txt --target CC --covar covar.txt --pcs {N_PCS} --jobs 1"
GLM = "--pheno pheno.txt --covar all.txt --covar-variance-standardize --glm hide-covar --out glm"
EXPORTS = {
    "study.vcf.gz": "--export vcf bgz",
    "study.bcf": "--export bcf",
    "study.bgen": "--export bgen-1.2 bits=8",
    "study.pgen": "--make-pgen",
}


def run(command, folder):
    """Seconds on the clock and of CPU, and the peak memory in bytes."""
    program, *words = command.split()
    if program == "nearhit":
        words = [sys.executable, "-m", "nearhit", *words]
    else:
        quietly = ["--threads", "1", "--memory", "4000", "--silent"]
        words = [program, *words, *quietly * program.startswith("plink")]
    start = time.perf_counter()
    with (folder / "last.log").open("w") as log:
        process = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'last.log').read_text()}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def study(given, seed):
    if not (folder := given.folder / str(seed)).joinpath("truth.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            [sys.executable, given.simulator.resolve(), str(seed)], cwd=folder, check=True
        )
    return folder


def boost_pairs(folder, trait, n_variants):
    """BOOST on the pair's two chromosomes, at the level for all the genome's pairs.

    It takes no covariates and only two classes, so a number is split at its median.
    """
    table = pd.read_csv(folder / "pheno.txt", sep="\t")
    table["class"] = 1 + (table[trait] > table[trait].median()) if trait == "QT" else table[trait]
    table[["FID", "IID", "class"]].to_csv(folder / "class.txt", sep="\t", index=False)
    flags = "--chr 3,4 --pheno class.txt --fast-epistasis boost --epi1 1e-7 --out boost"
    run(f"plink1.9 --bfile study {flags}", folder)
    pairs = pd.read_csv(folder / "boost.epi.cc", sep=r"\s+")
    return pairs[pairs["P"] <= ALPHA / math.comb(n_variants, 2)][["SNP1", "SNP2"]].to_numpy()


def judged(X, causes, variants, pairs):
    """A cause is found if a variant within 250 kb of it passes."""

    def is_near(name, cause):
        ours, theirs = X.variants.loc[name], X.variants.loc[cause]
        return ours.chromosome == theirs.chromosome and abs(ours.position - theirs.position) <= NEAR

    mains = [any(is_near(name, cause) for name in variants) for cause in causes[:2]]
    return [*mains, any(is_near(a, causes[2]) and is_near(b, causes[3]) for a, b in pairs)]


def one_run(folder, trait):
    X, y = nh.read_genotypes(folder / "study.bed", phenotype=folder / "pheno.txt", target=trait)
    found = nh.find_variants(X, y, nh.read_covariates(folder / "covar.txt", X), pcs=N_PCS)
    has_causes, chromosomes = trait in ("CC", "QT"), X.variants["chromosome"]
    pairs = found.pairs[~found.pairs["linked"]]
    ends = zip(chromosomes[pairs["first"]], chromosomes[pairs["second"]], strict=True)
    row = {
        "trait": trait,
        "inflation": found.inflation,
        "relatives": len(found.relatives),
        "false variant": not found.signals["chromosome"].isin(list("1234") * has_causes).all(),
        "false pair": any(not has_causes or each != ("3", "4") for each in ends),
    }
    row["false either"] = row["false variant"] or row["false pair"]
    glm = plink_glm(folder, trait, found)
    passed = glm.index[glm["P"] <= ALPHA / len(glm)]
    row["PLINK's false variant"] = not chromosomes[passed].isin(list("1234") * has_causes).all()
    return row | beside_plink(folder, trait, X, found, glm) if has_causes else row


def plink_glm(folder, trait, found):
    found.people.to_csv(folder / "all.txt", sep="\t", index=False)
    run(f"plink2 --bfile study --pheno-name {trait} {GLM}", folder)
    return pd.read_csv(next(folder.glob(f"glm.{trait}.glm.*")), sep="\t", index_col="ID")


def beside_plink(folder, trait, X, found, glm):
    ours = found.variants.set_index("name").loc[glm.index]
    beta = np.log(glm["OR"]) if "OR" in glm else glm["BETA"]
    row = {
        "p": np.log(ours["trend_p"]).corr(np.log(glm["P"])),
        "beta": ours["beta"].corr(beta.where(glm["A1"] == ours["allele1"], -beta)),
    }
    sides = {
        "": (ours.index[ours["selected"]], found.selector.pairs_[["first", "second"]].values),
        "PLINK's ": (glm.index[glm["P"] <= ALPHA / len(glm)], boost_pairs(folder, trait, len(glm))),
    }
    causes = (folder / "truth.txt").read_text().split()
    for side, finds in sides.items():
        names = (side + name for name in ("first", "second", "pair"))
        row |= dict(zip(names, map(int, judged(X, causes, *finds)), strict=True))
    return row


def accuracy(given):
    rows = []
    for seed in range(1, given.seeds + 1):
        for trait in given.traits:
            rows.append(one_run(study(given, seed), trait))
            print(seed, json.dumps(rows[-1]), file=sys.stderr, flush=True)
    by_trait = pd.DataFrame(rows).groupby("trait", sort=False)
    measures = ["p", "beta", "inflation", "relatives"]
    print(f"Runs of {given.seeds}:", by_trait.sum(min_count=1).drop(columns=measures).T, sep="\n")
    print("Correlations with --glm, and more:", by_trait[measures].agg(["min", "max"]).T, sep="\n")


def export(folder, name):
    run(f"plink2 --bfile study {EXPORTS[name]} --out study", folder)


def formats(given):
    folder, results = study(given, 1), {}
    for name in ["study.bed", *EXPORTS]:
        if name in EXPORTS:
            export(folder, name)
        run(f"nearhit find {name} {FIND} --output found.csv", folder)
        results[name] = (folder / "found.csv").read_bytes()
        print(name, "gives the .bed's CSV, byte for byte:", results[name] == results["study.bed"])


def timing(given):
    """PLINK starts from its own .bed, and prunes before its components, as its manual advises."""
    folder = study(given, 1)
    export(folder, "study.vcf.gz")
    run(f"nearhit find study.bed {FIND} --chr 1-4", folder)  # compiles the kernels
    ours = {
        name: run(f"nearhit find {name} {FIND} -o found.csv", folder)[0]
        for name in ("study.vcf.gz", "study.bed")
    }
    pca = run("plink2 --bfile study --maf 0.05 --indep-pairwise 200 50 0.2 --out pca", folder)[0]
    pca += run(f"plink2 --bfile study --extract pca.prune.in --pca {N_PCS} --out pca", folder)[0]
    tables = (pd.read_csv(folder / name, sep="\t") for name in ("covar.txt", "pca.eigenvec"))
    pd.merge(*tables).drop(columns="#FID").to_csv(folder / "all.txt", sep="\t", index=False)
    glm = run(f"plink2 --bfile study --pheno-name CC {GLM}", folder)[0]
    boost = run("plink1.9 --bfile study --fast-epistasis boost --out boost", folder)[0]
    print(f"PLINK: components {pca:.1f} s, --glm {glm:.1f} s, BOOST {boost:.1f} s\n")
    print("| From | `nearhit find` | Beside all of PLINK's runs | Beside `--glm` and BOOST |")
    print("|---|---|---|---|")
    for name, seconds in ours.items():
        ratios = (f"{each / seconds:.1f}× faster" for each in (pca + glm + boost, glm + boost))
        print(f"| `{name}` | {seconds:.1f} s | {' | '.join(ratios)} |")


def write_large(folder, n_people, n_variants, step=2000):
    """Its frequencies are even on a log scale from 1%. A pair lies at the two ends."""
    rng, ends = np.random.default_rng(0), np.random.default_rng(1).binomial(2, 0.5, (2, n_people))
    with (folder / "large.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\1")
        for start in range(0, n_variants, step):
            calls = draw_calls(rng, n_people, step, n_siblings=50, rarest=0.01).T.copy()
            for place, end in zip((0, n_variants - 1), ends, strict=True):
                if start <= place < start + step:
                    calls[place - start] = end
            calls[rng.random(calls.shape, np.float32) < 0.005] = 3
            codes = np.array([3, 2, 0, 1], np.uint8)[calls].reshape(step, -1, 4)
            bed.write((codes << np.uint8([0, 2, 4, 6])).sum(axis=2, dtype=np.uint8).tobytes())
    variants = variants_of(n_variants, n_variants // 20).reset_index().assign(distance=0)
    fields = ["chromosome", "name", "distance", "position", "allele1", "allele2"]
    variants[fields].to_csv(folder / "large.bim", sep="\t", index=False, header=False)
    risk = 0.3 + 0.2 * populations(n_people) + 0.2 * ((ends[0] == 1) == (ends[1] == 1))
    people = pd.DataFrame({"FID": range(n_people), "IID": range(n_people), "PAT": 0, "MAT": 0})
    people = people.assign(SEX=1, CC=1 + (rng.random(n_people) < risk))
    people.to_csv(folder / "large.fam", sep="\t", index=False, header=False)


def memory(given):
    folder = given.folder
    if not (folder / "large.fam").exists():
        write_large(folder, 5000, 200_000)
    command = f"nearhit find large.bed --pcs {N_PCS} --jobs 1 --output large.csv --pairs"
    for pairs in ("none", "all"):
        _, seconds, peak = run(f"{command} {pairs}", folder)
        print(f"5,000 × 200,000, --pairs {pairs}: {seconds:.0f} s of CPU, {peak / 1e9:.2f} GB")
    print((folder / "last.log").read_text().splitlines()[-1])


def main():
    parts = {part.__name__: part for part in (accuracy, formats, timing, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--traits", nargs="+", choices=TRAITS, default=TRAITS)
    given = parser.parse_args()
    warnings.simplefilter("ignore", nh.NearhitWarning)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        given.folder = (given.folder or Path(folder)).resolve()
        given.folder.mkdir(parents=True, exist_ok=True)
        for name in given.only:
            parts[name](given)


if __name__ == "__main__":
    main()
