"""VCF and BCF, record by record through cyvcf2. The allele that is counted is ALT."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from nearhit._io.genomes.intake import MISSING_CALL, Intake, people_of
from nearhit._utils.extras import require
from nearhit._utils.remarks import counted, refusal

_GZIP, _VCF, _BCF = b"\x1f\x8b", b"##fileformat=VCF", b"BCF\x02"
# The empty block that ends a BGZF file: section 4.1.2 of the SAM specification.
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_CALLS = np.array([0, 1, 2, MISSING_CALL], np.int8)  # by cyvcf2's gt_types
_NO_SECOND_ALLELE = -2
_SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(size)


def _unpacked_head(path: Path) -> bytes:
    if (head := _head(path, len(_VCF))).startswith(_GZIP):
        with suppress(EOFError, OSError, zlib.error), gzip.open(path) as stream:
            return stream.read(len(_VCF))
    return head


def is_vcf(path: Path) -> bool:
    return path.is_file() and (
        path.name.lower().endswith(_SUFFIXES) or _unpacked_head(path).startswith((_VCF, _BCF))
    )


def _check_ends(path: Path) -> None:
    """htslib reads a file that was cut between blocks, or within a call, as if it were whole."""
    head = _head(path, len(_BGZF_END))
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - len(_BGZF_END), 0))
        tail = stream.read()
    if head.startswith(_BGZF_END[:4]) and head[12:14] == b"BC" and tail != _BGZF_END:
        raise refusal(f"{path} is truncated: it lacks its last block. Copy or make it again.")
    if not _unpacked_head(path).startswith((_VCF, _BCF)):
        raise refusal(
            f"{path} does not start with ##fileformat=VCF, so it is truncated, or no VCF or BCF. "
            "Copy or make it again."
        )
    if head.startswith(_VCF) and not tail.endswith(b"\n"):
        raise refusal(
            f"{path} ends within a line, so it may be truncated. Copy or make it again, or end "
            "its last line if that is whole."
        )


def read_vcf(path: Path, intake: Intake) -> str:
    cyvcf2 = require("cyvcf2", extra="vcf", purpose="Reading VCF or BCF")
    _check_ends(path)
    try:
        # htslib would take a name such as s3:x for an address. strict_gt makes half calls missing.
        reader = cyvcf2.VCF(os.fspath(path.resolve()), gts012=True, strict_gt=True)
    except Exception:  # cyvcf2 raises the base class
        raise refusal(
            f"The header of {path} is truncated or malformed, or names a person twice. Copy or "
            "make the file again."
        ) from None
    with closing(reader):
        if not reader.samples:
            raise refusal(f"{path} lists sites, but no people. Give a file with genotypes.")
        intake.start(people_of(reader.samples))
        intake.pack_stream(_calls(_records(reader, path), len(reader.samples), intake))
    return "BCF" if _unpacked_head(path).startswith(_BCF) else "VCF"


def _records(reader: Iterator[Any], path: Path) -> Iterator[Any]:
    count = 0
    try:
        for record in reader:
            count += 1
            yield record
    except Exception:
        raise refusal(
            f"{path} is truncated or malformed at record {count + 1:,}. Copy or make it again."
        ) from None


def _as_diploid(dosages: np.ndarray, record: Any) -> np.ndarray:
    """A haploid dosage counts twice, as its call does, unless the file has doubled it already."""
    is_haploid = (record.ploidy == 1) | (record.genotype.array()[:, 1] == _NO_SECOND_ALLELE)
    return dosages if (dosages[is_haploid] > 1).any() else dosages * (1 + is_haploid)


def _calls(records: Iterator[Any], n_people: int, intake: Intake) -> Iterator[np.ndarray]:
    n_taken = n_without = 0
    for record in records:
        place, alleles = (record.CHROM, record.POS), [*(record.ALT or ["."]), record.REF]
        if not intake.takes(record.ID or ".", *place, *alleles):
            continue
        n_taken += 1
        fields = record.FORMAT
        dosages = record.format("DS") if "DS" in fields else None
        dosages = dosages[:, 0] if dosages is not None and dosages.dtype.kind == "f" else None
        is_in_range = dosages is not None and not ((dosages < 0) | (dosages > 2)).any()
        if "GT" in fields:
            if record.ploidy > 2:
                raise refusal("A call at {}:{} has over two alleles. Give diploids.".format(*place))
            calls = _CALLS[record.gt_types]
            if dosages is not None and is_in_range:
                intake.keep_dosages(_as_diploid(dosages, record), calls)
            yield calls
        elif dosages is not None:
            if not is_in_range:
                raise refusal("A DS at {}:{} is not from 0 to 2. Mend the file.".format(*place))
            yield intake.hard_calls(dosages, has_ploidy=False)
        else:
            n_without += 1
            yield np.full(n_people, MISSING_CALL)
    if n_without == n_taken > 0:
        raise refusal(
            "The records have neither GT nor numbers in DS. "
            "Make calls first, as with plink2 --vcf FILE dosage=GP --make-pgen."
        )
    if n_without:
        records_of = counted(n_without, "record")
        intake.remarks.warn(f"The calls of {records_of} with neither GT nor DS are missing.")
