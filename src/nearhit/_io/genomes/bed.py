"""PLINK's three binary files. The calls go from bed-reader, block by block, into bit planes."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._io.genomes.genetics import PLINK_PEOPLE
from nearhit._io.genomes.intake import Intake
from nearhit._utils.extras import require
from nearhit._utils.remarks import Remarks, quoted

_BY_VARIANT, _BY_PERSON = b"\x6c\x1b\1", b"\x6c\x1b\0"
_SUFFIXES = (".bed", ".bim", ".fam")
_VARIANT_FIELDS = ["chromosome", "name", "distance", "position", "allele1", "allele2"]
_FEWEST_TO_TELL_PADDING = 200  # variants; in fewer, a person may well be homozygous throughout


class Fileset(NamedTuple):
    bed: Path
    bim: Path
    fam: Path


def is_bed(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file():
        return not path.exists() and fileset(path).bed.is_file()
    with path.open("rb") as stream:
        return stream.read(3) in (_BY_VARIANT, _BY_PERSON)


def fileset(file: str | os.PathLike[str]) -> Fileset:
    path = Path(file).expanduser()
    if path.suffix.lower() in _SUFFIXES:
        is_upper = path.suffix.isupper()
        return Fileset(*(path.with_suffix(s.upper() if is_upper else s) for s in _SUFFIXES))
    if path.is_file():
        return Fileset(path, path.with_suffix(".bim"), path.with_suffix(".fam"))
    return Fileset(*(Path(f"{path}{suffix}") for suffix in _SUFFIXES))


def check_start(bed: Path) -> None:
    with bed.open("rb") as stream:
        start = stream.read(3)
    if start == _BY_PERSON:
        raise ValueError(f"{bed} is stored person by person. Convert it with plink --make-bed.")
    if start != _BY_VARIANT:
        is_cut = _BY_VARIANT.startswith(start)
        raise ValueError(
            f"{bed} is truncated. Copy or make it again."
            if is_cut
            else f"{bed} does not start as PLINK's genotypes do. A BED file of genomic intervals "
            "is another format, and a compressed .bed must be unpacked first."
        )


def _read_people(paths: Fileset) -> pd.DataFrame:
    """The .fam, once the three files are found."""
    check_start(paths.bed)
    if absent := [str(path) for path in (paths.bim, paths.fam) if not path.is_file()]:
        raise ValueError(
            f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing. A .bed needs "
            "a .bim and a .fam of the same name beside it."
        )
    return read_fam(paths.fam)


def read_fam(path: Path) -> pd.DataFrame:
    return _read_fields(path, [*PLINK_PEOPLE, "PHENOTYPE"])


def _read_fields(path: Path, fields: list[str]) -> pd.DataFrame:
    """As in PLINK, further fields are passed over, and a .bim may lack its distances."""
    problem = f"{path} must have {len(fields)} fields on every line ({', '.join(fields)}), but"
    try:
        table = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=object, na_filter=False, quoting=csv.QUOTE_NONE
        )
    except pd.errors.EmptyDataError:
        raise ValueError(f"{path} is empty. Copy or make it again.") from None
    except pd.errors.ParserError as error:
        raise ValueError(f"{problem} {str(error).rpartition(': ')[2].strip().lower()}.") from None
    except UnicodeError:
        raise ValueError(f"{path} is no UTF-8 text. Save it as that.") from None
    if fields == _VARIANT_FIELDS and table.shape[1] == len(fields) - 1:
        table.insert(2, "distance", "0")
    table = table.iloc[:, : len(fields)]
    is_short = table.iloc[:, -1].isna() | (table.iloc[:, -1] == "")
    if table.shape[1] != len(fields) or is_short.any():
        row = int(is_short.to_numpy().argmax())
        line = " ".join(table.iloc[row].dropna()).strip()
        raise ValueError(f"{problem} entry {row + 1} is {quoted(line)}.")
    return table.set_axis(fields, axis=1)


def _read_variants(path: Path) -> pd.DataFrame:
    table = _read_fields(path, _VARIANT_FIELDS)
    positions = pd.to_numeric(table["position"], errors="coerce")
    if (is_odd := positions % 1 != 0).any():
        row = int(is_odd.to_numpy().argmax())
        raise ValueError(
            f"Entry {row + 1} of {path} has the position {quoted(table['position'][row])}. "
            "Give a whole number, and no header."
        )
    variants = table.assign(position=positions.astype(np.int64))
    return variants[["name", "chromosome", "position", "allele1", "allele2"]]


def read_bed(path: Path, intake: Intake) -> str:
    paths = fileset(path)
    people, variants = _read_people(paths), _read_variants(paths.bim)
    n_people, n_variants = len(people), len(variants)
    _check_size(paths, n_people, n_variants)
    reader = require("bed_reader", extra="plink", purpose="Reading a .bed file")
    intake.start(people)
    taken = np.flatnonzero([intake.takes(*each) for each in variants.to_numpy().tolist()])
    # A variant's last byte is filled up to four people, which shows whether the .fam has them all.
    n_places, last_calls = -(-n_people // 4) * 4, []

    def blocks() -> Iterator[np.ndarray]:
        with reader.open_bed(
            paths.bed, iid_count=n_places, sid_count=n_variants, num_threads=1
        ) as stream:
            for start in range(0, len(taken), intake.step):
                some = taken[start : start + intake.step]
                calls = stream.read(np.s_[:, some], dtype="int8", order="F")
                last_calls.append(calls[-4:].copy())
                yield calls[:n_people].T

    intake.pack(blocks())
    if last_calls:
        _check_filling(paths, np.hstack(last_calls), n_people, intake.remarks)
    return "PLINK"


def _check_size(paths: Fileset, n_people: int, n_variants: int) -> None:
    bed, bim, fam = paths
    size, per_variant = bed.stat().st_size - len(_BY_VARIANT), -(-n_people // 4)
    if size == per_variant * n_variants:
        return
    causes = [f"{bed} is truncated"] if size < per_variant * n_variants else []
    if size and size % n_variants == 0:
        most = 4 * size // n_variants
        causes.append(f"{fam} does not match it, and should have {most - 3:,} to {most:,} people")
    if size and size % per_variant == 0:
        causes.append(f"{bim} does not match it, and should have {size // per_variant:,} variants")
    cause = "; or ".join(causes) or f"{bim} and {fam} belong to another .bed"
    raise ValueError(
        f"{bed} has {size + 3:,} bytes, but {n_people:,} people and {n_variants:,} variants take "
        f"{per_variant * n_variants + 3:,}. So {cause}. "
        "Copy or make the three files again, together."
    )


def _check_filling(paths: Fileset, last_calls: np.ndarray, n_people: int, remarks: Remarks) -> None:
    """PLINK fills with zero bits, which read as two copies of the first allele."""
    last = (n_people - 1) % 4
    if np.ptp(last_calls[last + 1 :].astype(int), axis=1).any():
        raise ValueError(
            f"{paths.fam} does not match {paths.bed}, which holds more people than its "
            f"{n_people:,}. To leave people out, use PLINK's --keep, or give them no phenotype."
        )
    if last and last_calls.shape[1] >= _FEWEST_TO_TELL_PADDING and (last_calls[last] == 2).all():
        remarks.warn(
            f"The last person in {paths.fam} has two copies of every first allele. A reference "
            "does, but so does a line that was added to the .fam alone."
        )
