"""Quick simulated cohorts of any size: two populations, linkage and siblings.

python -m benchmarks.genome_cohorts writes examples/cohort.vcf.gz and its two tables again.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from nearhit import Genotypes
from nearhit._data import planes as bits

SPACING = 20_000  # bases


def populations(n_people):
    return np.arange(n_people) % 2


def draw_calls(rng, n_people, n_variants, *, n_siblings=0, fst=0.05, linkage=0.5, rarest=0.05):
    """People × variants. The last people are siblings of the first; give even numbers of both."""
    common = rarest * (0.5 / rarest) ** rng.random(n_variants)
    spread = np.sqrt(fst * common * (1 - common))
    frequencies = np.clip(common + spread * rng.normal(size=(2, n_variants)), 0.002, 0.998)
    draws = rng.random((n_variants, 2, n_people), np.float32)
    for variant in range(1, n_variants):  # a haplotype that keeps its draw is linked
        is_kept = rng.random((2, n_people), np.float32) < linkage
        np.copyto(draws[variant], draws[variant - 1], where=is_kept)
    if n_siblings:
        is_shared = (rng.random((n_variants // 20 + 1, 2, n_siblings)) < 0.5).repeat(20, axis=0)
        np.copyto(draws[..., -n_siblings:], draws[..., :n_siblings], where=is_shared[:n_variants])
    return (draws < frequencies[populations(n_people)].T[:, None]).sum(axis=1, dtype=np.int8).T


def variants_of(n_variants, per_chromosome):
    place = np.arange(n_variants)
    variants = {
        "chromosome": (1 + place // per_chromosome).astype(str),
        "position": SPACING * (1 + place % per_chromosome),
    }
    names = pd.Index([f"rs{each + 1}" for each in place], object, name="name")
    return pd.DataFrame(variants, names).assign(allele1="A", allele2="G")


def as_genotypes(calls, per_chromosome=200):
    """A missing call is negative."""
    bits.store(planes := bits.empty_planes(*calls.shape), 0, calls.astype(np.int8))
    ids = [f"p{person + 1}" for person in range(len(calls))]
    people = pd.DataFrame({"FID": "0", "IID": ids, "PAT": "0", "MAT": "0", "SEX": "0"})
    return Genotypes(planes, variants_of(calls.shape[1], per_chromosome), people, False)


def vcf_text(X):
    spelled = np.array(["0/0", "0/1", "1/1", "./."])[np.nan_to_num(X, nan=3).astype(int)]
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">']
    lines += [f"##contig=<ID={name}>" for name in X.variants["chromosome"].unique()]
    fixed = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    lines.append("\t".join([*fixed, *X.people["IID"]]))
    for v, calls in zip(X.variants.itertuples(), spelled.T, strict=True):
        site = [v.chromosome, str(v.position), v.Index, v.allele2, v.allele1, ".", ".", ".", "GT"]
        lines.append("\t".join([*site, *calls]))
    return "\n".join(lines) + "\n"


def write_example(folder):
    """Disease follows rs251, the pair of rs701 and rs1501, age and population. p594 repeats p8."""
    rng, n = np.random.default_rng(0), 600
    calls = draw_calls(rng, n, 2400, n_siblings=6, linkage=0.3, rarest=0.1)
    calls[:, [250, 700, 1500]] = rng.binomial(2, [0.3, 0.5, 0.5], (n, 3))
    calls[:, 251:254] = np.where(rng.random((n, 3)) < 0.9, calls[:, [250]], calls[:, 251:254])
    calls[593] = calls[7]
    age = rng.normal(55, 10, n).round()
    odd = 2.0 * (calls[:, [700, 1500]] == 1) - 1
    genes = 1.2 * (calls[:, 250] - 0.6) + 1.1 * odd.prod(axis=1)
    is_case = rng.random(n) < expit(genes + 0.03 * (age - 55) + 1.6 * (populations(n) - 0.5))
    calls[rng.random(calls.shape) < 0.005] = -1
    X = as_genotypes(calls)
    (folder / "cohort.vcf.gz").write_bytes(gzip.compress(vcf_text(X).encode(), mtime=0))
    tables = {
        "pheno": {"DISEASE": 1 + is_case},
        "covar": {"AGE": age.astype(int), "SEX": rng.integers(1, 3, n)},
    }
    for name, columns in tables.items():
        table = X.people[["FID", "IID"]].assign(**columns)
        table.to_csv(folder / f"cohort.{name}", sep="\t", index=False)


if __name__ == "__main__":
    write_example(Path("examples"))
