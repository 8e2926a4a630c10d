"""A study with what real ones have, simulated by msprime.

3,000 people × 20,000 variants: two populations, linkage, age and sex, 30 pairs of siblings and 0.5%
missing calls. truth.txt names two main effects, and then a pair without any. The phenotypes follow:

CC       those four variants, age, sex and population
QT       the same, as a number
POPONLY  age, sex and population
NOISE    nothing
"""

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.special import expit

HALF, SIBLINGS, CHROMOSOMES, VARIANTS = 1485, 30, 20, 1000


def _chromosome(seed, rng, has_sibling):
    """Variants × people, and the positions."""
    import msprime

    history = msprime.Demography()
    for name in ("A", "B", "ancestors"):
        history.add_population(name=name, initial_size=10_000)
    history.add_population_split(time=1000, derived=["A", "B"], ancestral="ancestors")  # Fst 0.05
    trees = msprime.sim_ancestry(
        dict.fromkeys("AB", HALF + SIBLINGS),
        demography=history,
        sequence_length=2e6,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    model = msprime.BinaryMutationModel()
    trees = msprime.sim_mutations(trees, rate=4e-9, model=model, random_seed=seed)
    haplotypes = np.array([site.genotypes.astype(np.int8) for site in trees.variants()])
    haplotypes = haplotypes.reshape(trees.num_sites, 2, -1, 2)
    people = haplotypes[:, :, :HALF].reshape(-1, 2 * HALF, 2)
    strangers = haplotypes[:, has_sibling // HALF, HALF + np.arange(SIBLINGS)]
    siblings = np.where(rng.random((SIBLINGS, 2)) < 0.5, people[:, has_sibling], strangers)
    calls = np.concatenate([people, siblings], axis=1).sum(axis=2, dtype=np.int8)
    common = np.flatnonzero(abs(calls.mean(axis=1) / 2 - 0.5) <= 0.489)
    kept = np.sort(rng.choice(common, VARIANTS, replace=False))
    return calls[kept], trees.sites_position[kept].astype(int) + 1


def write_study(folder, seed):
    """study.bed with its .bim and .fam, pheno.txt, covar.txt and truth.txt."""
    rng = np.random.default_rng(seed)
    has_sibling = rng.choice(2 * HALF, SIBLINGS, replace=False)
    parts = [_chromosome(seed * 100 + c + 1, rng, has_sibling) for c in range(CHROMOSOMES)]
    calls, positions = map(np.concatenate, zip(*parts, strict=True))
    calls, population = calls.T.copy(), np.append(np.arange(2 * HALF), has_sibling) // HALF
    chromosomes, n = np.repeat(np.arange(1, CHROMOSOMES + 1), VARIANTS), len(calls)
    names = [f"c{c}_{position}" for c, position in zip(chromosomes, positions, strict=True)]
    frequencies = np.stack([calls[population == k].mean(axis=0) / 2 for k in (0, 1)])
    causes = [
        np.argmin(abs(frequencies - wanted).sum(axis=0) + 9 * (chromosomes != c))
        for c, wanted in enumerate((0.3, 0.15, 0.5, 0.5), start=1)
    ]
    dose, odd = calls[:, causes[:2]] * 1.0, (calls[:, causes[2:]] == 1) * 2.0
    genes = (dose - dose.mean(axis=0)) @ np.log([1.5, 1.7])
    genes += 0.4 * (odd - odd.mean(axis=0)).prod(axis=1)
    age, sex = rng.normal(55, 10, n).round(), rng.integers(1, 3, n)
    background = 0.03 * (age - 55) + 0.4 * (sex - 1.5) + 0.8 * (population - 0.5)

    logits = {"CC": background + genes, "POPONLY": background, "NOISE": np.zeros(n)}
    traits = {name: 1 + (rng.random(n) < expit(logit)) for name, logit in logits.items()}
    traits["QT"] = (background + genes + rng.normal(0, 1.8, n)).round(4)
    ids = [f"i{person}" for person in range(n)]
    for name, columns in {"pheno.txt": traits, "covar.txt": {"AGE": age, "SEX": sex}}.items():
        pd.DataFrame({"FID": ids, "IID": ids} | columns).to_csv(
            folder / name, sep="\t", index=False
        )
    calls[rng.random(calls.shape, dtype=np.float32) < 0.005] = -127
    about = {"fid": ids, "iid": ids, "sex": sex, "pheno": traits["CC"].astype(str)}
    about |= {"chromosome": chromosomes.astype(str), "sid": names, "bp_position": positions}
    about |= {"allele_1": ["A"] * len(names), "allele_2": ["G"] * len(names)}
    to_bed(folder / "study.bed", calls, properties=about)
    (folder / "truth.txt").write_text("".join(names[cause] + "\n" for cause in causes))
