"""What the readers of genomes share: the way from a file's records to packed `Genotypes`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.chromosomes import HAS_PLINK_NUMBERS, plain_name, plain_names
from nearhit._data.dosages import Dosages, as_bytes, differ
from nearhit._data.genotypes import Genotypes
from nearhit._io.genomes.filters import VariantChoice, by_quality, check_filters, chosen_people
from nearhit._io.genomes.genetics import PLINK_PEOPLE
from nearhit._io.genomes.id_lists import NO_FAMILY
from nearhit._io.genomes.species import has_plink_numbers
from nearhit._io.names import unique_names
from nearhit._io.settings import Settings
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, counted, refusal

MISSING_CALL = -1
HARD_CALL_THRESHOLD = 0.1  # PLINK 2's default
_MOST_DISTANCE = HARD_CALL_THRESHOLD + 1e-6  # 0.9 in float32 must pass
_CALLS_AT_ONCE = 2**22
_MOST_UNCERTAIN = 0.05  # of all calls, without a warning
_HAPLOID = ["X", "Y", "MT", "Z", "W"]  # in some or all
_SEXES = {"1": "1", "M": "1", "MALE": "1", "2": "2", "F": "2", "FEMALE": "2"}
_VARIANT_FIELDS = ["name", "chromosome", "position", "allele1", "allele2"]


class Genome(NamedTuple):
    genotypes: Genotypes
    phenotypes: pd.DataFrame  # as the file spells them


def people_of(ids: Iterable[str]) -> pd.DataFrame:
    """For a file that knows no more of a person than one ID."""
    return with_all_fields(pd.DataFrame({"IID": list(ids)}, dtype=object))


def with_all_fields(people: pd.DataFrame) -> pd.DataFrame:
    absent = {field: NO_FAMILY for field in PLINK_PEOPLE if field not in people}
    return people.assign(**absent).astype(object)


class Intake:
    """A reader gives the people, asks `takes` of each variant, and packs the calls of those taken.

    Several files of the same people may follow each other before `finish`.
    Calls are int8 copies of the first allele, and negative if missing.
    """

    def __init__(self, settings: Settings, remarks: Remarks) -> None:
        check_filters(settings.filters)
        self._settings, self.remarks = settings, remarks
        self._choice = VariantChoice(settings.filters)
        self._variants: list[tuple[str, str, int, str, str]] = []
        self._without_ploidy: list[int] = []
        self._parts: list[tuple[np.ndarray, int]] = []
        self._dosages, self._with_dosages = bytearray(), list[int]()
        self._ids = pd.DataFrame()
        self._n_multiallelic = self._n_negative = self._n_dosages = self._n_uncertain = 0

    def start(self, people: pd.DataFrame) -> None:
        """`people` has PLINK's five fields, and any phenotypes."""
        self._first = len(self._variants)
        if self._parts:
            if not people[["FID", "IID"]].equals(self._ids):
                raise refusal(
                    "It has other people than the first file, or has them in another order. "
                    "Export every file with the same people."
                )
            return
        self._n_people, self._ids = len(people), people[["FID", "IID"]]
        people = people.assign(SEX=people["SEX"].str.upper().map(_SEXES).fillna("0").astype(object))
        self._rows = chosen_people(people, self._settings.filters, self.remarks)
        self._people = people.iloc[self._rows].reset_index(drop=True)
        self.step = max(1, _CALLS_AT_ONCE // len(people) // 128) * 128  # variants, in whole words

    def takes(self, name: str, chromosome: str, position: int, *alleles: str) -> bool:
        if self._settings.on_variant:
            self._settings.on_variant()
        name = f"{chromosome}:{position}" if name == "." else name
        if position < 0:
            self._n_negative += 1
        elif (taken := self._choice.takes(chromosome, name)) is None:
            pass
        elif len(alleles) > 2:
            self._n_multiallelic += 1
        else:
            self._variants.append((taken, chromosome, position, alleles[0], alleles[-1]))
            return True
        return False

    def hard_calls(self, dosages: np.ndarray, has_ploidy: bool = True) -> np.ndarray:
        """Of the last variant's dosages from 0 to 2, with NaN for none."""
        if not has_ploidy:
            self._without_ploidy.append(len(self._variants) - 1)
        calls = np.rint(dosages)
        distances = np.abs(dosages - calls)
        self._n_dosages += len(calls)
        self._n_uncertain += int(np.count_nonzero(distances > _MOST_DISTANCE))
        calls = np.where(distances <= _MOST_DISTANCE, calls, MISSING_CALL)
        self.keep_dosages(dosages, calls)
        return calls

    def keep_dosages(self, dosages: np.ndarray, calls: np.ndarray, at: int | None = None) -> None:
        """Of the last variant, or of the one at this place among those taken from the file."""
        codes = as_bytes(dosages[self._rows])
        if not differ(codes, calls[self._rows]):
            return
        if len(self._with_dosages) % self.step == 0:
            require_memory(
                self.step * len(codes) + len(self._dosages) // 8,  # as the buffer grows
                f"Holding more than {len(self._with_dosages):,} variants' dosages",
                "Take fewer variants or people, as with --chr, --extract or --keep.",
            )
        self._with_dosages.append(len(self._variants) - 1 if at is None else self._first + at)
        self._dosages += codes.data

    def pack(self, blocks: Iterable[np.ndarray]) -> None:
        """From blocks of `step` variants × all the file's people, once all are taken."""
        n_variants = len(self._variants) - self._first
        self._parts.append((self._packed(blocks, n_variants), n_variants))

    def _packed(self, blocks: Iterable[np.ndarray], n_variants: int) -> np.ndarray:
        planes = bits.empty_planes(len(self._rows), n_variants)
        for at, calls in enumerate(blocks):
            calls = calls if len(self._rows) == self._n_people else calls.take(self._rows, axis=1)
            bits.store(planes, at * self.step, calls.T)
        return planes

    def pack_stream(self, calls: Iterator[np.ndarray]) -> None:
        """From one variant's calls after another's, however many come."""
        variant = np.dtype((np.int8, (self._n_people,)))
        self._parts.append((self._packed([], 0), 0))  # so that even an empty file leaves a part
        while len(block := np.fromiter(islice(calls, self.step), variant)):
            self._parts.append((self._packed([block], len(block)), len(block)))

    def _held_dosages(self) -> Dosages | None:
        if not self._with_dosages:
            return None
        places = np.full(len(self._variants), -1)
        places[self._with_dosages] = np.arange(len(self._with_dosages))
        return Dosages(np.frombuffer(self._dosages, np.uint8).reshape(-1, len(self._rows)), places)

    def finish(self, format: str) -> Genome:
        planes = bits.join(self._parts)
        self._parts.clear()
        remarks, additive = self.remarks, self._settings.additive
        variants = pd.DataFrame(self._variants, columns=_VARIANT_FIELDS, dtype=object)
        variants = variants.astype({"position": np.int64})
        X = Genotypes(planes, variants, self._people[PLINK_PEOPLE], additive, self._held_dosages())
        variants.attrs[HAS_PLINK_NUMBERS] = are_codes = has_plink_numbers(X, self._choice.seen)
        X = X[
            :, variants["chromosome"].map(plain_name).isin(self._choice.settle(are_codes, remarks))
        ]
        self._tell_losses(X.shape[1])
        self._check_ploidy(X.variants)
        variants = X.variants.drop(columns="name")
        names = pd.Index(unique_names(X.variants["name"].tolist(), remarks), object, name="name")
        X.variants, X.columns = variants.set_axis(names), names
        X, rows = by_quality(X, self._settings.filters, remarks)
        kind = "additive" if additive else "nominal"
        remarks.note_format(f"{format}: {len(X):,} people × {X.shape[1]:,} variants, {kind}")
        phenotypes = self._people.drop(columns=PLINK_PEOPLE).iloc[rows].reset_index(drop=True)
        return Genome(X, phenotypes)

    def _check_ploidy(self, variants: pd.DataFrame) -> None:
        names = plain_names(variants["chromosome"])
        is_unclear = np.isin(names, _HAPLOID) & variants.index.isin(self._without_ploidy)
        if is_unclear.any():
            first = is_unclear.argmax()
            raise refusal(
                f"Variant {variants['name'].iloc[first]!r} on {names[first]} has DS but no GT, so "
                "a dosage of 1 may be one allele of two, or of one. Export GT too, or leave such "
                "chromosomes out, as with ",
                Option("chr", "1-22"),
                ".",
            )

    def _tell_losses(self, n_variants: int) -> None:
        splitting = "Split such sites first, as with bcftools norm -m-."
        if not n_variants:
            if self._n_multiallelic:
                raise refusal(f"Every variant has more than two alleles. {splitting}")
            if self._n_negative:
                raise refusal("Every position is negative, which means: leave it out.")
            raise refusal("The file has no variants. Check the export that made it.")
        if self._n_negative:
            left_out = counted(self._n_negative, "variant")
            self.remarks.note(f"left out {left_out} with a negative position, as PLINK does")
        if self._n_multiallelic:
            left_out = counted(self._n_multiallelic, "site")
            self.remarks.warn(f"Left out {left_out} with more than two alleles. {splitting}")
        if self._n_uncertain:
            share = self._n_uncertain / self._n_dosages
            lost = (
                f"{counted(self._n_uncertain, 'dosage')} ({share:.1%}) lay more than "
                f"{HARD_CALL_THRESHOLD} from a whole number. As calls they are missing, but find "
                "uses them"
            )
            if share > _MOST_UNCERTAIN:
                self.remarks.warn(f"{lost}. For Relief, leave out the poorly imputed variants.")
            else:
                self.remarks.note(lost)
