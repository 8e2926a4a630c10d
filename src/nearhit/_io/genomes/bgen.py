"""BGEN and its .sample file, through the `bgen` package. The first allele is the one counted."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearhit._io.genomes.intake import Intake, people_of, with_all_fields
from nearhit._io.genomes.oxford import PHENOTYPES, read_sample
from nearhit._utils.extras import require
from nearhit._utils.remarks import refusal


def is_bgen(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(20)
    return path.suffix.lower() == ".bgen" or (head[16:] == b"bgen" and b"\0" in head)


def bgen_files(path: Path) -> list[Path]:
    return [path, path.with_suffix(".sample")]


def _people(reader: Any, path: Path, sample: Path) -> pd.DataFrame:
    has_ids = reader.header.has_sample_ids
    if not sample.is_file():
        if not has_ids:
            raise refusal(f"{path} does not name its people. Put {sample.name} beside it.")
        return people_of(reader.samples)
    people = with_all_fields(read_sample(sample.read_text("utf-8-sig"), sample, PHENOTYPES)[0])
    if len(people) != reader.header.nsamples:
        raise refusal(
            f"{sample} has {len(people):,} people, but {path} has {reader.header.nsamples:,}. "
            "Copy or make the two files again, together."
        )
    for ids in (people["IID"], people["FID"] + "_" + people["IID"]) if has_ids else ():
        if set(ids) == set(reader.samples) and ids.tolist() != list(reader.samples):
            raise refusal(f"{sample} has the people of {path} in another order. Make it again.")
    return people


def read_bgen(path: Path, intake: Intake) -> str:
    bgen = require("bgen", extra="bgen", purpose="Reading a .bgen file")
    try:
        reader = bgen.BgenReader(path.resolve(), delay_parsing=True)
    except (ValueError, RuntimeError, IndexError, OSError) as error:
        raise _damaged(path, error) from None
    with reader:
        intake.start(_people(reader, *bgen_files(path)))
        intake.pack_stream(_calls(reader, path, intake))
    return "BGEN"


def _damaged(path: Path, cause: object) -> ValueError:
    return refusal(f"{path} is truncated or damaged ({cause}). Copy or make it again.")


def _calls(reader: Any, path: Path, intake: Intake) -> Iterator[np.ndarray]:
    count, polyploid = 0, None
    try:
        for variant in reader:
            count += 1
            name = variant.rsid if variant.rsid not in ("", ".") else variant.varid or "."
            if intake.takes(name, variant.chrom, variant.pos, *variant.alleles):
                if (variant.ploidy > 2).any():
                    polyploid = name
                    break
                # A haploid call counts twice, as in a .bed.
                second = variant.alt_dosage * np.where(variant.ploidy == 1, 2, 1)
                yield intake.hard_calls(2 - second)
    except (ValueError, RuntimeError, IndexError, OSError) as error:
        raise _damaged(path, error) from None
    if polyploid:
        raise refusal(f"A call of {polyploid} has over two alleles. Give diploids.")
    if count != reader.header.nvariants:
        raise _damaged(path, f"it has {count:,} of {reader.header.nvariants:,} variants")
