"""What makes a genome's p-values mislead: ancestry, sex, missing calls and linkage."""

import numpy as np
import pandas as pd
from scipy import special

from nearhit._search.directions import Direction
from nearhit._utils.messages import Option, Wording, listing, warn

_HIGH_INFLATION = 1.1
ERROR_OF_INFLATION = 2.33  # times the root of the number of independent tests


def inflation(pvalues: np.ndarray) -> float:
    """The median chi-square over the one that chance gives."""
    known = pvalues[~np.isnan(pvalues)]
    if not len(known):
        return np.nan
    return float(special.chdtri(1, np.median(known)) / special.chdtri(1, 0.5))


def warn_of_inflation(variants: pd.DataFrame, reach: float, is_mixed: bool) -> None:
    """True loci raise it as far as linkage reaches, so their surroundings are not judged."""
    chromosomes = pd.factorize(variants["chromosome"])[0]
    places = chromosomes * 1e12 + variants["position"].to_numpy()
    is_judged = variants["trend_p"].notna().to_numpy(copy=True)
    is_signal = variants["selected"] & (variants["clump"] == variants["name"])
    for place in places[is_signal & is_mixed]:
        is_judged &= np.abs(places - place) > reach
    n_tests = len(np.unique(places[is_judged] // reach)) if reach else is_judged.sum()
    limit = max(_HIGH_INFLATION, 1 + 3 * ERROR_OF_INFLATION / np.sqrt(max(n_tests, 1)))
    if not inflation(variants["trend_p"].to_numpy()[is_judged]) > limit:
        return
    told = f"The genomic inflation is {inflation(variants['trend_p'].to_numpy()):.2f}. "
    if is_mixed:
        warn(
            told + "Many small true effects raise it, but so do batches, and ancestry that the "
            "kinship misses. Give any such in ",
            Option("covariates"),
            ".",
        )
    else:
        warn(
            told + "Variants that only mark ancestry or families may pass. Leave out ",
            Wording("dependence=None", "--independent"),
            " for a mixed model, which allows for both.",
        )


def warn_of_sex(n_variants: int) -> None:
    warn(
        f"Variants on X or Y ({n_variants:,}) show a person's sex, and may pass for that alone. "
        "Give a column named SEX in ",
        Option("covariates"),
        ", or leave them out with ",
        Option("chr", "1-22"),
        ".",
    )


def warn_of_missing_calls(variants: pd.DataFrame, directions: dict[int, Direction]) -> None:
    places = ("where missing", "where not missing")
    by_calls = [variant for variant, found in directions.items() if found.place in places]
    names = variants["name"][variants["selected"] & variants.index.isin(by_calls)]
    if len(names):
        warn(
            f"Passed for who lacks a call, as a faulty batch would: {listing(names.tolist())}. "
            "Leave out such variants with ",
            Option("geno"),
            ".",
        )


def warn_of_linked_pairs(pairs: pd.DataFrame) -> None:
    linked = pairs[pairs["linked"]]
    if names := [f"{a} × {b}" for a, b in zip(linked["first"], linked["second"], strict=True)]:
        warn(
            "These pairs are linked, so each may only tag a third variant's own effect, and is not "
            f"counted as an interaction: {listing(names, 3)}."
        )
