"""How often `find_variants` has a false find, where a genome study is most likely to give one.

python -m benchmarks.genome_errors [--runs 100]

Each scenario is run with no option, and again without the mixed model; the last is judged again
without the mark of a linked pair. None has an interaction, and only the last has a true variant.
"""

import argparse
import warnings

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

import nearhit as nh
from benchmarks.genome_cohorts import as_genotypes, draw_calls, populations

PEOPLE, VARIANTS = 600, 2100


def ancestry_and_a_rare_disease(rng):
    """4% and 27% of the two populations are cases, and variants are as rare as 1%."""
    calls = draw_calls(rng, PEOPLE, VARIANTS, rarest=0.01, linkage=0.3)
    y = rng.random(PEOPLE) < expit(2.2 * populations(PEOPLE) - 3.2)
    return {"X": as_genotypes(calls), "y": y}


def ancestry_and_a_skewed_trait(rng):
    """Its mean and its spread both follow the population."""
    calls = draw_calls(rng, PEOPLE, VARIANTS, rarest=0.01, linkage=0.3)
    y = np.exp(populations(PEOPLE) + rng.normal(size=PEOPLE))
    return {"X": as_genotypes(calls), "y": y}


def siblings_who_share_a_trait(rng):
    """Everyone has a sibling, and their traits correlate at 0.8."""
    calls = draw_calls(rng, PEOPLE, VARIANTS, n_siblings=PEOPLE // 2, fst=0, linkage=0.3)
    y = 2 * np.tile(rng.normal(size=PEOPLE // 2), 2) + rng.normal(size=PEOPLE)
    return {"X": as_genotypes(calls), "y": y}


def tagged_third(rng, n_variants=VARIANTS):
    """The cause is not typed. It arose on the haplotype with the first alleles of rs1 and rs2."""
    calls, haplotypes = draw_calls(rng, 1500, n_variants), rng.random((2, 2, 1500)) < 0.4
    cause = (haplotypes.all(axis=0) & (rng.random((2, 1500)) < 0.9)).sum(axis=0)
    calls[:, :2] = haplotypes.sum(axis=1).T
    return {"X": as_genotypes(calls), "y": 1.5 * cause + rng.normal(size=1500)}


SCENARIOS = [
    ancestry_and_a_rare_disease,
    ancestry_and_a_skewed_trait,
    siblings_who_share_a_trait,
    tagged_third,
]


def false_finds(scenario, seed):
    given = scenario(np.random.default_rng(seed))
    found = nh.find_variants(**given)
    causes = ["rs1", "rs2"] * (scenario is tagged_third)
    finds = [not found.signals["name"].isin(causes).all(), not found.pairs["linked"].all()]
    if scenario is tagged_third:
        return [*finds, len(found.pairs) > 0]
    alone = nh.SelectRelevant(pairs=None)
    naive = nh.find_variants(**given, dependence=None, relatives="ignore", estimator=alone)
    return [*finds, len(naive.signals) > 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    n_runs = parser.parse_args().runs
    warnings.simplefilter("ignore", nh.NearhitWarning)
    print("| Scenario | A false variant | A false pair | Without the remedy |\n|---|---|---|---|")
    for scenario in SCENARIOS:
        with threadpool_limits(1):
            shares = np.mean([false_finds(scenario, seed) for seed in range(n_runs)], axis=0)
        cells = " | ".join(f"{share:.0%}" for share in shares)
        print(f"| {scenario.__name__.replace('_', ' ').capitalize()} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
