"""Files in memory, for the tests of the readers."""

import io

import numpy as np
import openpyxl
import pytest

from nearhit import read_table


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), **options)


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def workbook(change=None, **sheets):
    """`change` gets the last sheet before it is saved."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def write_vcf(path, chromosomes, calls, field="GT", names=None):
    """`calls` are variants × people, and -1 if missing."""
    pytest.importorskip("cyvcf2", reason="cyvcf2 does not run on Windows")
    people = "\t".join(f"p{n}" for n in range(calls.shape[1]))
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={name}>" for name in dict.fromkeys(chromosomes)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{people}",
    ]
    for at, (chromosome, row) in enumerate(zip(chromosomes, calls, strict=True)):
        cells = np.array(["0/0", "0/1", "1/1", "./."])[row] if field == "GT" else row.astype(str)
        name = names[at] if names else f"v{at}"
        site = f"{chromosome}\t{10**7 * (at + 1)}\t{name}\tA\tC\t.\t.\t.\t{field}"
        lines.append("\t".join([site, *cells]).replace("nan", "."))
    path.write_text("\n".join([*lines, ""]))
    return path
