"""A study's findings, as the tables that go in a paper."""

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import frequencies
from nearhit._search.directions import Direction, shown
from nearhit._stats.outcome import Outcome

_CONTROLS = {"control", "controls", "ctrl", "unaffected", "healthy", "normal"}


def are_cases_first(outcome: Outcome) -> bool:
    """Classes are sorted, which puts "control" where PLINK's 2 has the cases."""
    classes = outcome.target.classes
    return classes is not None and len(classes) == 2 and str(classes[1]).casefold() in _CONTROLS


def variant_table(
    X: Genotypes, results: pd.DataFrame, effects: np.ndarray, clumps: pd.DataFrame, outcome: Outcome
) -> pd.DataFrame:
    counts = bits.count_calls(X._planes, X.shape[1])
    about = X.variants.reset_index(drop=True).assign(
        frequency=frequencies(counts), count=counts @ [0, 1, 2], n=counts.sum(axis=1)
    )
    about[["beta", "se"]] = effects
    table = results[["name"]].join(about).join(results.drop(columns="name")).join(clumps)
    if are_cases_first(outcome):
        table[["beta", "sign"]] *= -1
    return table


def by_alleles(directions: dict[int, Direction], X: Genotypes) -> dict[int, str]:
    """The directions in a geneticist's words."""
    words, alleles = {}, X.variants[["allele1", "allele2"]].to_numpy()
    for variant, found in directions.items():
        first, second = alleles[variant]
        places: dict[tuple[str, object], str] = {
            ("at high values", None): f"with each {first}",
            ("at low values", None): f"with each {second}",
            ("at value", 0): f"in {second}/{second}",
            ("at value", 1): f"in {first}/{second}",
            ("at value", 2): f"in {first}/{first}",
        }
        place = places.get((found.place, found.value))
        words[variant] = f"{found.more} {place}" if place and not found.partners else str(found)
    return words


def meanings(outcome: Outcome) -> tuple[str, str]:
    """What `beta` is, as a note, and what `means` are, as a title."""
    classes, start = outcome.target.classes, "beta is what each copy of allele1 adds to the "
    if outcome.events is not None:
        return start + "log hazard", "share with the event"
    if classes is None:
        return start + "target", "mean target"
    if len(classes) > 2:
        return "more than two classes have no single beta", ""
    case = shown(classes.tolist()[not are_cases_first(outcome)], "class ")
    return f"{start}log odds of {case}", f"share of {case}"


def with_tables(pairs: pd.DataFrame, X: Genotypes, outcome: Outcome) -> pd.DataFrame:
    """A mean is None in an empty cell, and for more than two classes."""
    target = outcome.target
    values = target.low + target.span * target.values if outcome.events is None else outcome.events
    values = 1 - values if are_cases_first(outcome) else values
    has_mean = target.classes is None or len(target.classes) == 2
    counts, means = [], []
    for pair in pairs[["first", "second"]].to_numpy():
        cells = bits.calls_of(X._planes, X.columns.get_indexer(pair)) @ [3, 1]
        known = cells[is_known := ~np.isnan(cells)].astype(np.intp)
        sizes, sums = np.bincount(known, minlength=9), np.bincount(known, values[is_known], 9)
        mean = (sums / np.maximum(sizes, 1)).astype(object)
        mean[(sizes == 0) | (not has_mean)] = None
        counts.append(sizes.reshape(3, 3).tolist())
        means.append(mean.reshape(3, 3).tolist())
    return pairs.assign(
        counts=pd.Series(counts, dtype=object), means=pd.Series(means, dtype=object)
    )
