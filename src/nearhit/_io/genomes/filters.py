"""PLINK's filters, in PLINK's order: lists and chromosomes, then mind, geno and maf."""

import re
from collections import Counter
from numbers import Real

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.chromosomes import PLINK_NUMBERS, plain_name, plain_names
from nearhit._data.genotypes import Genotypes
from nearhit._io.genomes.id_lists import is_listed, listed_people, listed_variants
from nearhit._io.settings import Filters, Values, as_texts
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, counted, quoted, refusal

_ROUNDING = 1e-12  # a rate that equals its limit passes
_MALE = "1"
_TWO_NAMES = {*PLINK_NUMBERS, *PLINK_NUMBERS.values()}


def check_filters(filters: Filters) -> None:
    for option, most in {"maf": 0.5, "geno": 1, "mind": 1}.items():
        value = getattr(filters, option)
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
            raise refusal(Option(option), f" is {value!r}. Give a share from 0 to {most}.")


def _tell(option: str, n_dropped: int, n_before: int, noun: str, remarks: Remarks) -> None:
    if n_dropped == n_before:
        raise refusal(
            Option(option), f" drops all {n_before:,} {noun}. Loosen it, or leave it out."
        )
    remarks.note(Option(option), f" dropped {n_dropped:,} of {n_before:,} {noun}")


def chosen_people(people: pd.DataFrame, filters: Filters, remarks: Remarks) -> np.ndarray:
    """The positions of those who pass the lists."""
    is_kept = np.ones(len(people), bool)
    for option in ("keep", "remove"):
        if (ids := getattr(filters, option)) is None:
            continue
        listed = listed_people(ids, option)
        is_named = is_listed(people, listed)
        if len(listed) and not is_named.any():
            ours = quoted(" ".join(people[["FID", "IID"]].iloc[0]))
            fault = f" names no one of the genome. It has {quoted(' '.join(listed.iloc[0]))}, "
            say = remarks.warn if option == "remove" else remarks.refuse
            say(Option(option), fault, f"and the genome {ours}. Spell FID and IID alike.")
            remarks.raise_refusal()
        is_dropped = is_kept & (is_named == (option == "remove"))
        _tell(option, int(is_dropped.sum()), int(is_kept.sum()), "people", remarks)
        is_kept &= ~is_dropped
    return np.flatnonzero(is_kept)


def _chromosomes(given: Values) -> set[str]:
    """From such as `1-4,22,X`."""
    names = set()
    for word in re.findall(r"[^,\s]+", ",".join(as_texts(given))):
        ends = list(map(plain_name, word.split("-")))
        if len(ends) == 2 and all(end.isdecimal() and len(end) < 4 for end in ends):
            names |= set(map(str, range(int(ends[0]), int(ends[1]) + 1)))
        else:
            names.add(plain_name(word))
    return names


class VariantChoice:
    """Asked of each variant in turn, so that the calls of the others are never held.

    Only the whole file shows whether 23 is X, so what may be either is held until `settle`.
    """

    def __init__(self, filters: Filters) -> None:
        self._chromosomes = None if filters.chr is None else _chromosomes(filters.chr)
        self._held = self._chromosomes
        if self._chromosomes and self._chromosomes & _TWO_NAMES:
            self._held = self._chromosomes | _TWO_NAMES
        self._lists = {
            option: listed_variants(ids, option)
            for option in ("extract", "exclude")
            if (ids := getattr(filters, option)) is not None
        }
        # A list may have rs1.1, as the second rs1 is printed.
        endings = (name.rpartition(".") for names in self._lists.values() for name in names)
        self._uses = {stem: 0 for stem, _, ending in endings if ending.isdecimal()}
        self._dropped, self._first = Counter[tuple[str, str]](), ""
        self.seen = Counter[str]()  # variants, by chromosome

    def takes(self, chromosome: str, name: str) -> str | None:
        """The name that the variant is taken under, if it is."""
        self._first = self._first or f"{quoted(name)} on chromosome {quoted(chromosome)}"
        self.seen[chromosome := plain_name(chromosome)] += 1
        printed = name
        if name in self._uses:
            printed += f".{self._uses[name]}" * (self._uses[name] > 0)
            self._uses[name] += 1
        if self._held is not None and chromosome not in self._held:
            return None
        for option, names in self._lists.items():
            if (name in names or printed in names) == (option == "exclude"):
                self._dropped[option, chromosome] += 1
                return None
        return printed

    def settle(self, has_plink_numbers: bool, remarks: Remarks) -> set[str]:
        """The chromosomes to keep, once it has told what each filter dropped."""
        kept, n_dropped = set(self.seen), {}
        if (wanted := self._chromosomes) is not None:
            # 23 is X too where the file has an X, and no autosome of that number.
            numbers = (int(name) for name in self.seen if name.isdecimal())
            if has_plink_numbers or max(numbers, default=0) <= 22:
                pairs = [both for both in PLINK_NUMBERS.items() if wanted.intersection(both)]
                wanted = wanted.union(*pairs)
            kept &= wanted
            n_dropped["chr"] = sum(self.seen[name] for name in self.seen.keys() - kept)
        for option in self._lists:
            n_dropped[option] = sum(self._dropped[option, name] for name in kept)
        n_left = self.seen.total()
        for option, count in n_dropped.items() if n_left else ():
            if count == n_left:
                fault = f" drops all {counted(n_left, 'variant')}. The first in the file is "
                raise refusal(Option(option), fault, f"{self._first}. Check the spelling.")
            _tell(option, count, n_left, "variants", remarks)
            n_left -= count
        return kept


def by_quality(X: Genotypes, filters: Filters, remarks: Remarks) -> tuple[Genotypes, np.ndarray]:
    """What passes mind, geno and maf, and those people's positions. Only men can lack a Y call."""
    rows = np.arange(len(X))
    if (filters.mind, filters.geno, filters.maf) == (None, None, None):
        return X, rows
    is_y = plain_names(X.variants["chromosome"]) == "Y"
    if filters.mind is not None:
        masks = [bits.as_mask(each, X._planes.shape[2]) for each in (~is_y, np.ones_like(is_y))]
        is_male = (X.people["SEX"] == _MALE).to_numpy().astype(int)
        lacking = [
            np.bitwise_count(more & ~some & masks[kind]).sum()
            for (some, more), kind in zip(X._planes, is_male, strict=True)
        ]
        rates = lacking / np.maximum(np.where(is_male, len(is_y), (~is_y).sum()), 1)
        rows = rows[rates <= filters.mind + _ROUNDING]
        _tell("mind", len(X) - len(rows), len(X), "people", remarks)
        X = X[rows]
    counts = bits.count_calls(X._planes, X.shape[1])
    n_called, passes = counts.sum(axis=1), {}
    if filters.geno is not None:
        rates = 1 - n_called / len(X)
        if is_y.any() and (is_male := (X.people["SEX"] == _MALE).to_numpy()).any():
            rates[is_y] = X[:, is_y][is_male]._count_missing() / is_male.sum()
        passes["geno"] = rates <= filters.geno + _ROUNDING
    if filters.maf is not None:
        frequencies = counts @ [0, 1, 2] / np.maximum(2 * n_called, 1)
        passes["maf"] = np.minimum(frequencies, 1 - frequencies) >= filters.maf - _ROUNDING
    is_kept = np.ones(X.shape[1], bool)
    for option, each in passes.items():
        _tell(option, int((is_kept & ~each).sum()), int(is_kept.sum()), "variants", remarks)
        is_kept &= each
    return X[:, is_kept], rows
