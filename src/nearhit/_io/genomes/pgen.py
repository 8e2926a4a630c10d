"""PLINK 2's three files, through pgenlib. The allele that is counted is ALT."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearhit._io.genomes.bed import read_fam
from nearhit._io.genomes.intake import Genome, Intake, with_all_fields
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


def read_pgen(path: Path, intake: Intake) -> Genome:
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
            planes = intake.pack(_blocks(reader, taken, intake.step), len(taken))
    except RuntimeError as error:
        raise refusal(
            f"{pgen} is truncated, or does not match its {pvar.suffix} and {psam.suffix} "
            f"({' '.join(str(error).split()).rstrip('.')}). Copy or make the three files again."
        ) from None
    return intake.finish(planes, "PLINK 2")


def _is_taken(variants: Any, at: int, intake: Intake) -> bool:
    order = [*range(1, variants.get_allele_ct(at)), 0]
    return intake.takes(
        variants.get_variant_id(at).decode(),
        variants.get_variant_chrom(at).decode(),
        variants.get_variant_pos(at),
        *(variants.get_allele_code(at, allele).decode() for allele in order),
    )


def _blocks(reader: Any, taken: np.ndarray, step: int) -> Iterator[np.ndarray]:
    for start in range(0, len(taken), step):
        some = taken[start : start + step]
        reader.read_list(some, calls := np.empty((len(some), reader.get_raw_sample_ct()), np.int8))
        yield calls
