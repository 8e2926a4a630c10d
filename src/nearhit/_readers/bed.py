"""PLINK's three binary files. The calls go from bed-reader, block by block, into bit planes."""

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._readers.genetics import BED_START, PLINK_PEOPLE
from nearhit._readers.layout import unique_names
from nearhit._readers.reading import Remarks, quoted
from nearhit._utils.extras import require

File = str | os.PathLike[str]

_BY_VARIANT, _BY_PERSON = BED_START + b"\1", BED_START + b"\0"
_SUFFIXES = (".bed", ".bim", ".fam")
_VARIANT_FIELDS = ["chromosome", "name", "distance", "position", "allele1", "allele2"]
_CALLS_AT_ONCE = 2**22
_FEWEST_TO_TELL_PADDING = 200  # variants; in fewer, a person may well be homozygous throughout


def is_plink(file: Path) -> bool:
    """By its name; by its content, where looking uses none of it up; or as a fileset's prefix."""
    path = file.expanduser()
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file():
        return not path.exists() and fileset(path)[0].is_file()
    with path.open("rb") as stream:
        return stream.read(3) in (_BY_VARIANT, _BY_PERSON)


def fileset(file: File) -> list[Path]:
    """The .bed, the .bim and the .fam."""
    path = Path(file).expanduser()
    if path.suffix.lower() in _SUFFIXES:
        return [path.with_suffix(s.upper() if path.suffix.isupper() else s) for s in _SUFFIXES]
    if path.is_file():
        return [path, path.with_suffix(".bim"), path.with_suffix(".fam")]
    return [Path(f"{path}{suffix}") for suffix in _SUFFIXES]


def read_people(paths: list[Path]) -> pd.DataFrame:
    """The .fam, once the three files are found."""
    bed = paths[0]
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
    if absent := [str(path) for path in paths[1:] if not path.is_file()]:
        raise ValueError(
            f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing. A .bed needs "
            "a .bim and a .fam of the same name beside it."
        )
    return _read_fields(paths[2], [*PLINK_PEOPLE, "PHENOTYPE"])


def _read_fields(path: Path, fields: list[str]) -> pd.DataFrame:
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
    is_short = table.iloc[:, -1].isna() | (table.iloc[:, -1] == "")
    if table.shape[1] != len(fields) or is_short.any():
        row = int(is_short.to_numpy().argmax())
        line = " ".join(table.iloc[row].dropna()).strip()
        raise ValueError(f"{problem} entry {row + 1} is {quoted(line)}.")
    return table.set_axis(fields, axis=1)


def _read_variants(path: Path, remarks: Remarks) -> pd.DataFrame:
    table = _read_fields(path, _VARIANT_FIELDS)
    positions = pd.to_numeric(table["position"], errors="coerce")
    if (is_odd := positions % 1 != 0).any():
        row = int(is_odd.to_numpy().argmax())
        raise ValueError(
            f"Entry {row + 1} of {path} has the position {quoted(table['position'][row])}. "
            "Give a whole number, and no header."
        )
    names = table["name"]
    if (is_unnamed := names == ".").any():
        names = names.mask(is_unnamed, table["chromosome"] + ":" + table["position"])
    variants = table[["chromosome", "position", "allele1", "allele2"]]
    index = pd.Index(unique_names(names.tolist(), remarks), object, name="name")
    return variants.assign(position=positions.astype(np.int64)).set_axis(index)


def read_calls(
    paths: list[Path], people: pd.DataFrame, additive: bool, remarks: Remarks
) -> Genotypes:
    bed, bim, _ = paths
    variants = _read_variants(bim, remarks)
    n_people, n_variants = len(people), len(variants)
    _check_size(paths, n_people, n_variants)
    planes = bits.empty_planes(n_people, n_variants)
    # A variant's last byte is filled up to four people, which shows whether the .fam has them all.
    n_places = -(-n_people // 4) * 4
    reader = require("bed_reader", extra="plink", purpose="Reading a .bed file")
    step, last_calls = max(1, _CALLS_AT_ONCE // n_places // 64) * 64, []
    with reader.open_bed(bed, iid_count=n_places, sid_count=n_variants, num_threads=1) as stream:
        for start in range(0, n_variants, step):
            calls = stream.read(np.s_[:, start : start + step], dtype="int8", order="F")
            bits.store(planes, start, calls[:n_people])
            last_calls.append(calls[-4:].copy())
    _check_filling(paths, np.hstack(last_calls), n_people)
    kind = "additive" if additive else "nominal"
    remarks.assumed.insert(
        0, f"read as PLINK: {n_people:,} people × {n_variants:,} variants, {kind}"
    )
    return Genotypes(planes, variants, people[PLINK_PEOPLE], additive)


def _check_size(paths: list[Path], n_people: int, n_variants: int) -> None:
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


def _check_filling(paths: list[Path], last_calls: np.ndarray, n_people: int) -> None:
    """PLINK fills with zero bits, which read as two copies of the first allele."""
    last = (n_people - 1) % 4
    if np.ptp(last_calls[last + 1 :].astype(int), axis=1).any():
        fault = "more"
    elif last and last_calls.shape[1] >= _FEWEST_TO_TELL_PADDING and (last_calls[last] == 2).all():
        fault = "fewer"
    else:
        return
    raise ValueError(
        f"{paths[2]} does not match {paths[0]}, which holds {fault} people than its {n_people:,}. "
        "To leave people out, use PLINK's --keep, or give them no phenotype."
    )
