"""BGEN and its .sample file, through the `bgen` package. The first allele is the one counted."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearhit._io.genomes.intake import Intake, Study, people_of, with_all_fields
from nearhit._utils.extras import require
from nearhit._utils.remarks import quoted, refusal


def is_bgen(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(20)
    return path.suffix.lower() == ".bgen" or (head[16:] == b"bgen" and b"\0" in head)


def bgen_files(path: Path) -> list[Path]:
    return [path, path.with_suffix(".sample")]


def _read_sample(path: Path) -> pd.DataFrame:
    """Its second line gives each column's type: 0 for IDs, and B or P for a phenotype."""
    rows = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    odd = next((row for row in rows if len(row) != len(rows[0])), None)
    if len(rows) < 3 or odd or rows[1][0] != "0":
        detail = f", but one line is {quoted(' '.join(odd))}" if odd else ""
        raise refusal(f"{path} must have a line of names, of types, and for each person{detail}.")
    table = pd.DataFrame(rows[2:], columns=rows[0], dtype=object)
    has_families = rows[0][1:2] == ["ID_2"]
    people = table.iloc[:, : 1 + has_families].set_axis(["FID", "IID"][1 - has_families :], axis=1)
    for name, kind in zip(*rows[:2], strict=True):
        if name.lower() == "sex":
            people["SEX"] = table[name].where(table[name].isin(["1", "2"]), "0")
        elif kind in ("B", "P"):  # a case is 1 here, and 2 in PLINK
            people[name] = table[name].replace({"0": "1", "1": "2"} if kind == "B" else {})
    return with_all_fields(people)


def _people(reader: Any, path: Path, sample: Path) -> pd.DataFrame:
    has_ids = reader.header.has_sample_ids
    if not sample.is_file():
        if not has_ids:
            raise refusal(f"{path} does not name its people. Put {sample.name} beside it.")
        return people_of(reader.samples)
    people = _read_sample(sample)
    if len(people) != reader.header.nsamples:
        raise refusal(
            f"{sample} has {len(people):,} people, but {path} has {reader.header.nsamples:,}. "
            "Copy or make the two files again, together."
        )
    for ids in (people["IID"], people["FID"] + "_" + people["IID"]) if has_ids else ():
        if set(ids) == set(reader.samples) and ids.tolist() != list(reader.samples):
            raise refusal(f"{sample} has the people of {path} in another order. Make it again.")
    return people


def read_bgen(path: Path, intake: Intake) -> Study:
    bgen = require("bgen", extra="bgen", purpose="Reading a .bgen file")
    try:
        reader = bgen.BgenReader(path.resolve(), delay_parsing=True)
    except (ValueError, RuntimeError, IndexError, OSError) as error:
        raise _damaged(path, error) from None
    with reader:
        intake.start(_people(reader, *bgen_files(path)))
        planes = intake.pack_stream(_calls(reader, path, intake))
    return intake.finish(planes, "BGEN")


def _damaged(path: Path, cause: object) -> ValueError:
    return refusal(f"{path} is truncated or damaged ({cause}). Copy or make it again.")


def _calls(reader: Any, path: Path, intake: Intake) -> Iterator[np.ndarray]:
    count = 0
    try:
        for variant in reader:
            count += 1
            name = variant.rsid if variant.rsid not in ("", ".") else variant.varid or "."
            if intake.takes(name, variant.chrom, variant.pos, *variant.alleles):
                # A haploid call counts twice, as in a .bed.
                second = variant.alt_dosage * np.where(variant.ploidy == 1, 2, 1)
                if (variant.ploidy > 2).any():
                    raise ValueError(f"a call of {name} has over two alleles; give diploids")
                yield intake.hard_calls(2 - second)
    except (ValueError, RuntimeError, IndexError, OSError) as error:
        raise _damaged(path, error) from None
    if count != reader.header.nvariants:
        raise _damaged(path, f"it has {count:,} of {reader.header.nvariants:,} variants")
