"""PLINK 2's three files, through pgenlib. The allele that is counted is ALT."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearhit._io.genomes.bed import read_fam
from nearhit._io.genomes.intake import Intake, with_all_fields
from nearhit._utils.extras import require
from nearhit._utils.remarks import quoted, refusal

_MAGIC = b"\x6c\x1b"
_SUFFIXES = (".pgen", ".pvar", ".psam", ".pvar.zst")


def is_pgen(path: Path) -> bool:
    if path.name.endswith(_SUFFIXES):
        return True
    if not path.is_file():
        return not path.exists() and Path(f"{path}.pgen").is_file()
    with path.open("rb") as stream:
        start = stream.read(3)
    return start[:2] == _MAGIC and start[2:] > b"\1"  # 0 and 1 are a .bed's


def pgen_files(path: Path) -> list[Path]:
    """As in PLINK 2, a .bim and a .fam may stand in for the other two."""
    suffix = next((each for each in _SUFFIXES if path.name.endswith(each)), None)
    is_pgen_itself = suffix is None and path.is_file()
    prefix = str(path.with_suffix("")) if is_pgen_itself else str(path).removesuffix(suffix or "")

    def first_of(*suffixes: str) -> Path:
        paths = [Path(prefix + each) for each in suffixes]
        return next(filter(Path.is_file, paths), paths[0])

    pgen = path if is_pgen_itself else first_of(".pgen")
    return [pgen, first_of(".pvar", ".pvar.zst", ".bim"), first_of(".psam", ".fam")]


def _read_psam(path: Path) -> pd.DataFrame:
    rows = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    at = next((at for at, row in enumerate(rows) if row[0] in ("#FID", "#IID")), None)
    if at is None:
        return read_fam(path)
    header, rows = [rows[at][0][1:], *rows[at][1:]], rows[at + 1 :]
    if odd := next((row for row in rows if len(row) != len(header)), None):
        fault = f"{path} must have {len(header)} fields on every line, but one is "
        raise refusal(fault, f"{quoted(' '.join(odd))}. Copy or make it again.")
    people = with_all_fields(pd.DataFrame(rows, columns=header, dtype=object))
    return people.drop(columns="SID", errors="ignore")


def read_pgen(path: Path, intake: Intake) -> str:
    pgenlib = require("pgenlib", extra="pgen", purpose="Reading a .pgen file")
    pgen, pvar, psam = files = pgen_files(path)
    if absent := [str(each) for each in files if not each.is_file()]:
        raise refusal(
            f"{' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} missing. A .pgen needs "
            "a .pvar and a .psam of the same name beside it."
        )
    people = _read_psam(psam)
    try:
        with (
            pgenlib.PvarReader(os.fsencode(pvar)) as variants,
            pgenlib.PgenReader(os.fsencode(pgen), len(people), pvar=variants) as reader,
        ):
            intake.start(people)
            everyone = range(variants.get_variant_ct())
            taken = np.array([v for v in everyone if _is_taken(variants, v, intake)], np.uint32)
            intake.pack(_blocks(reader, taken, intake, _may_hold_dosages(pgen)))
    except RuntimeError as error:
        raise refusal(
            f"{pgen} is truncated, or does not match its {pvar.suffix} and {psam.suffix} "
            f"({' '.join(str(error).split()).rstrip('.')}). Copy or make the three files again."
        ) from None
    return "PLINK 2"


def _is_taken(variants: Any, at: int, intake: Intake) -> bool:
    order = [*range(1, variants.get_allele_ct(at)), 0]
    return intake.takes(
        variants.get_variant_id(at).decode(),
        variants.get_variant_chrom(at).decode(),
        variants.get_variant_pos(at),
        *(variants.get_allele_code(at, allele).decode() for allele in order),
    )


def _may_hold_dosages(pgen: Path) -> bool:
    """By its header: records of a fixed width with dosages, or with types of over 4 bits."""
    with pgen.open("rb") as stream:
        head = stream.read(12)
    return head[2] in (3, 4) or (head[2] >= 0x10 and head[11] & 15 >= 4)


def _blocks(
    reader: Any, taken: np.ndarray, intake: Intake, has_dosages: bool
) -> Iterator[np.ndarray]:
    dosages = np.empty(reader.get_raw_sample_ct(), np.float32)
    for start in range(0, len(taken), intake.step):
        some = taken[start : start + intake.step]
        reader.read_list(some, calls := np.empty((len(some), len(dosages)), np.int8))
        for at, variant in enumerate(some.tolist() if has_dosages else ()):
            reader.read_dosages(variant, dosages)
            intake.keep_dosages(np.where(dosages < 0, np.nan, dosages), calls[at], start + at)
        yield calls
