"""The mixed model on real genotypes, and beside GEMMA and BOLT-LMM, in one thread.

python -m benchmarks.genome_mixed_model GENOMES [--only nulls few power gemma loci large]

GENOMES is a folder with PLINK's three files and a .pheno for each of mice (from Debian's
gemma-doc), eur (bolt-lmm-example), hyper and multitrait (r-cran-qtl). It needs gemma and bolt on
the path.

A made-up trait adds up 200 variants of the odd chromosomes, with a heritability of a half. So a
find on an even chromosome is false, and so is any pair that is not marked as linked.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

import nearhit as nh
from benchmarks.genome_study import run, write_large
from nearhit._genome.calls import centred

THINNING = {"mice": 8, "eur": 16, "hyper": 1, "multitrait": 1}
NULLS = [
    ("mice", "number", False),
    ("mice", "number", True),
    ("mice", "5% cases", True),
    ("mice", "times", True),
    ("eur", "number", False),
    ("hyper", "number", False),
    ("multitrait", "number", False),
]


class Genome:
    def __init__(self, folder, name):
        whole = nh.read_genotypes(folder / f"{name}.bed", phenotype=False)[0]
        calls = np.asarray(whole, float)
        self.calls = centred(calls)
        self.chromosomes = whole.variants["chromosome"].astype(int).to_numpy()
        self.tested = np.arange(0, whole.shape[1], THINNING[name])
        self.X, self.table = whole[:, self.tested], pd.read_csv(folder / f"{name}.pheno", sep=" ")

    def number(self, rng, has_litters=False):
        """With litters, their members share 40% of the noise."""
        odd = np.flatnonzero((self.chromosomes % 2 == 1) & (self.calls.std(axis=0) > 0.2))
        causes = self.calls[:, rng.choice(odd, min(200, len(odd)), replace=False)]
        genetic = causes / causes.std(axis=0) @ rng.normal(size=causes.shape[1])
        noise = rng.normal(size=len(genetic))
        if has_litters:
            litter = pd.factorize(self.table["FAMILY"])[0]
            noise = 0.6**0.5 * noise + 0.4**0.5 * rng.normal(size=litter.max() + 1)[litter]
        return genetic / genetic.std() + noise

    def common(self, rng, chromosome):
        is_apt = (self.chromosomes == chromosome) & (self.calls.std(axis=0) > 0.6)
        return self.calls[:, rng.choice(self.tested[is_apt[self.tested]])]


def as_kind(number, kind, rng):
    if kind == "times":
        times = rng.exponential(np.exp(-0.7 * number))
        return np.rec.fromarrays([times < 1, np.minimum(times, 1)])
    return number if kind == "number" else number > np.quantile(number, 0.95)


def unlinked_pairs(found):
    """As their chromosomes."""
    chromosomes = found.variants.set_index("name")["chromosome"].astype(int)
    pairs = found.pairs[~found.pairs["linked"]]
    return list(zip(chromosomes[pairs["first"]], chromosomes[pairs["second"]], strict=True))


def has_false_finds(found):
    passed = found.variants[found.variants["selected"]]["chromosome"].astype(int)
    return (passed % 2 == 0).any(), bool(unlinked_pairs(found))


def nulls(given):
    print(
        "| Genome | Trait | Draws | With a false variant | With a false pair |\n" + "|---" * 5 + "|"
    )
    for name, kind, has_litters in NULLS:
        genome, false = Genome(given.genomes, name), []
        for draw in range(given.draws if name == "mice" else 2 * given.draws):
            rng = np.random.default_rng(draw)
            found = nh.find_variants(genome.X, as_kind(genome.number(rng, has_litters), kind, rng))
            false.append(has_false_finds(found))
        cells = name, kind + ", with litters" * has_litters, len(false), *np.sum(false, axis=0)
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def few(given):
    """Too few of the mice's variants for a kinship, which leaves genomic control."""
    genome = Genome(given.genomes, "mice")
    every = np.arange(genome.X.shape[1])
    choices = {
        "chromosome 2 alone": every[genome.X.variants["chromosome"] == "2"],
        "104 variants": every[::11],
        "12 variants": every[::95],
    }
    for name, variants in choices.items():
        traits = (genome.number(np.random.default_rng(draw)) for draw in range(given.draws))
        false = [has_false_finds(nh.find_variants(genome.X[:, variants], y)) for y in traits]
        cells = f"mice, {name}", "number", len(false), *np.sum(false, axis=0)
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def power(given):
    """The variant is on chromosome 2. The pair, on 4 and 6, is the product of the copies."""
    genome, finds = Genome(given.genomes, "mice"), []
    for draw in range(given.draws):
        rng = np.random.default_rng(draw)
        rest, (own, *pair) = genome.number(rng), (genome.common(rng, each) for each in (2, 4, 6))
        parts = stats.zscore(np.column_stack([rest, own, np.prod(pair, axis=0)]))
        found = nh.find_variants(genome.X, parts @ np.sqrt([0.956, 0.02, 0.024]))
        finds.append(["2" in set(found.signals["chromosome"]), (4, 6) in unlinked_pairs(found)])
    print(
        "Of {} draws, the variant is found in {} and the pair in {}".format(
            len(finds), *np.sum(finds, axis=0)
        )
    )


def gemma(given):
    """GEMMA gets a kinship without the chromosome, from our variants, which it computes itself."""
    mice, folder = given.genomes / "mice", given.folder
    X, y = nh.read_genotypes(f"{mice}.bed", phenotype=f"{mice}.pheno", target="CD8")
    y.to_csv(folder / "trait.txt", index=False, header=False)
    start = f"gemma -bfile {mice} -p trait.txt"
    found, theirs = nh.find_variants(X, y), []
    for chromosome in ("1", "17", "19"):
        is_tested = X.variants["chromosome"] == chromosome
        for name, is_listed in (("tested", is_tested), ("others", ~is_tested)):
            (folder / name).write_text("\n".join(X.columns[is_listed]) + "\n")
        run(f"{start} -snps others -maf 0.05 -gk 2 -o part", folder)
        run(f"{start} -snps tested -k output/part.sXX.txt -lmm 1 -o part", folder)
        theirs.append(pd.read_csv(folder / "output/part.assoc.txt", sep="\t", index_col="rs"))
    both = pd.concat(theirs).join(found.variants.set_index("name").add_suffix("_ours"))
    of_p = np.log(both["p_wald"]).corr(np.log(both["trend_p_ours"]))
    print(f"On {len(both):,} variants, -log p correlates at {of_p:.4f}")
    print(f"and beta at {both['beta'].corr(both['beta_ours']):.4f}")
    kinship = run(f"{start} -gk 2 -o whole", folder)[1]
    tests = run(f"{start} -k output/whole.sXX.txt -lmm 1 -o whole", folder)[1]
    flags = f"--phenotype {mice}.pheno --target CD8 --jobs 1 -o found.csv"
    ours = run(f"nearhit find {mice}.bed {flags}", folder)[1]
    print(f"CPU: ours {ours:.1f} s; GEMMA's kinship {kinship:.1f} s, and its tests {tests:.1f} s")
    log = (folder / "output/whole.log.txt").read_text().splitlines()
    print(f"Heritability: {found.heritability:.3f};", next(line for line in log if "pve" in line))


def loci(given):
    for name, trait in (("hyper", "bp"), ("multitrait", "X3.Butenyl"), ("mice", "CD8")):
        prefix = given.genomes / name
        X, y = nh.read_genotypes(f"{prefix}.bed", phenotype=f"{prefix}.pheno", target=trait)
        found = nh.find_variants(X, y)
        print(name, "has signals on", found.signals["chromosome"].tolist(), "and the pairs")
        print(found.pairs[["first", "second", "p", "linked", "absent_on"]].to_numpy().tolist())


def large(given):
    """The trait adds up every 50th variant, with a heritability of a half."""
    folder = given.folder
    if not (folder / "large.pheno").exists():
        write_large(folder, 20_000, 50_000)
        causes = [f"rs{each}" for each in range(1, 50_000, 50)]
        X, rng = (
            nh.read_genotypes(folder / "large.bed", extract=causes)[0],
            np.random.default_rng(0),
        )
        genetic = np.nan_to_num(stats.zscore(np.asarray(X), nan_policy="omit"))
        y = stats.zscore(genetic @ rng.normal(size=len(causes))) + rng.normal(size=len(X))
        X.people[["FID", "IID"]].assign(Y=y).to_csv(folder / "large.pheno", sep=" ", index=False)
    commands = [
        "nearhit find large.bed --phenotype large.pheno --pairs none --jobs 1 -o large.csv",
        "bolt --bfile=large --phenoFile=large.pheno --phenoCol=Y --lmmInfOnly --numThreads=1 "
        "--statsFile=large.stats",
    ]
    for command in commands:
        _, seconds, peak = run(command, folder)
        print(f"{command.split()[0]}: {seconds:.0f} s of CPU, {peak / 1e9:.2f} GB", flush=True)
    ours = pd.read_csv(folder / "large.csv", index_col="name", low_memory=False)["trend_p"]
    theirs = pd.read_csv(folder / "large.stats", sep="\t", index_col="SNP")["P_BOLT_LMM_INF"]
    print(f"-log p correlates at {np.log(ours).corr(np.log(theirs)):.4f}")


def main():
    parts = {part.__name__: part for part in (nulls, few, power, gemma, loci, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genomes", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--draws", type=int, default=40)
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
