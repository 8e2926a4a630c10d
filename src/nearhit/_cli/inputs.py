"""The flags that say what to read, and the way from flags to arguments."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

File = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_Names = Annotated[tuple[str, ...], Parameter(metavar="NAMES", show_default=False)]
_COLUMNS, _FILE = Group("Columns", sort_key=1), Group("File", sort_key=3)
_FILTERS = Group("Filters of a genome", sort_key=4)
_List = Annotated[Path | None, Parameter(group=_FILTERS, metavar="FILE")]
_Share = Annotated[float | None, Parameter(group=_FILTERS, metavar="SHARE")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Input:
    """
    Parameters
    ----------
    target
        The column to explain. The default is the last, or the first of a phenotype file. For a
        genome, find and report take several of those, such as LDL,HDL or T1-T20.
    task
        auto takes text, or at most 10 distinct whole numbers, as classes.
    categorical
        Columns of numbers that are really categories: names with commas between, or all. With
        none, genotypes count as numbers.
    numeric
        Columns of numbers or dates, in which any other text is missing.
    na
        More values that are missing, with commas between: for all columns, or as COLUMN=VALUE.
        With none among them, the usual ones and codes such as -999 are not.
    ignore
        Columns to leave out, with commas between.
    phenotype
        A second table that holds the target, joined by ID. For a genome, its IDs are FID and IID.
    additive
        Count genotypes as the numbers 0, 1 and 2, and not as categories.
    sep
        One character, or comma, semicolon, tab, pipe or space.
    encoding
        Needed for anything but UTF-8, UTF-16 and Windows-1252.
    decimal
        The decimal mark: point or comma.
    header
        Whether the first row holds names. Without them, columns are named 1, 2, 3, ...
    header_rows
        How many rows the header takes. The names come from the first.
    skip
        How many lines come before the table, blank ones included.
    skip_footer
        How many lines that aren't blank come after it.
    sheet
        An Excel sheet's name or number. The default is the first visible table.
    transpose
        The file has a row for each feature, named in its first column.
    ignore_weights
        Count every row once in a file whose rows have weights.
    date_order
        How to read 01/02/2024, where the column does not show it.
    max_size
        Refuse a file that is larger than this, packed or unpacked.
    keep_people
        Take only the people in this list of FID and IID, or of IID. select has a --keep of its
        own, and needs the long name.
    remove
        Leave out the people in this list.
    extract
        Take only the variants in this list of names.
    exclude
        Leave out the variants in this list.
    chr
        Take only these chromosomes, such as 1-22,X.
    maf
        Leave out variants whose rarer allele has a lower frequency.
    geno
        Leave out variants with a larger share of missing calls.
    mind
        Leave out people with a larger share of missing calls.
    """

    target: Annotated[str | None, Parameter(group=_COLUMNS, metavar="NAME")] = None
    task: Annotated[Literal["auto", "classification", "regression"], Parameter(group=_COLUMNS)] = (
        "auto"
    )
    categorical: Annotated[_Names, Parameter(group=_COLUMNS)] = ()
    numeric: Annotated[_Names, Parameter(group=_COLUMNS)] = ()
    na: Annotated[
        _Names, Parameter(group=_COLUMNS, metavar="VALUES", allow_leading_hyphen=True)
    ] = ()
    ignore: Annotated[_Names, Parameter(group=_COLUMNS)] = ()
    phenotype: Annotated[Path | None, Parameter(group=_COLUMNS, metavar="FILE")] = None
    additive: Annotated[bool, Parameter(group=_COLUMNS)] = False
    sep: Annotated[str | None, Parameter(group=_FILE)] = None
    encoding: Annotated[str | None, Parameter(group=_FILE)] = None
    decimal: Annotated[str | None, Parameter(group=_FILE)] = None
    header: Annotated[bool | None, Parameter(group=_FILE, negative="--no-header")] = None
    header_rows: Annotated[int | None, Parameter(group=_FILE, metavar="N")] = None
    skip: Annotated[int | None, Parameter(group=_FILE, metavar="N")] = None
    skip_footer: Annotated[int | None, Parameter(group=_FILE, metavar="N")] = None
    sheet: Annotated[str | None, Parameter(group=_FILE)] = None
    transpose: Annotated[bool, Parameter(group=_FILE)] = False
    ignore_weights: Annotated[bool, Parameter(group=_FILE)] = False
    date_order: Annotated[Literal["dmy", "mdy"] | None, Parameter(group=_FILE)] = None
    max_size: Annotated[str, Parameter(group=_FILE, metavar="SIZE")] = "2GB"
    keep_people: Annotated[_List, Parameter(alias="--keep")] = None
    remove: _List = None
    extract: _List = None
    exclude: _List = None
    chr: Annotated[
        tuple[str, ...], Parameter(group=_FILTERS, metavar="LIST", show_default=False)
    ] = ()
    maf: _Share = None
    geno: _Share = None
    mind: _Share = None


def arguments(*groups: object) -> dict[str, Any]:
    """The flags that were given, for the function that has the command's name."""
    given = {
        name: value
        for flags in groups
        for name, value in vars(flags).items()
        if value != getattr(type(flags), name)
    }
    return {"verbose": sys.stderr.isatty() or "auto"} | given


def with_every_core(*groups: object) -> dict[str, Any]:
    return {"jobs": -1} | arguments(*groups)


def sources(file: Path, *groups: object) -> list[Path]:
    """The files that a command reads, and so must not replace."""
    from nearhit._io.genomes.formats import genome_format

    given, format = arguments(*groups), genome_format(path := file.expanduser())
    others = [value for value in given.values() if isinstance(value, Path)]
    return [
        *(format.files(path) if format else [file]),
        *others,
        *map(Path, given.get("covar", ())),
    ]
