"""The options that say what to read, and the way from them to features and a target."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from cyclopts import Group, Parameter

from nearhit._cli.messages import tell

if TYPE_CHECKING:
    import pandas as pd

    from nearhit._data.compact import CompactColumns
    from nearhit._io.reading import Reading
    from nearhit._io.remarks import Remarks
    from nearhit._io.settings import Settings

File = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_Names = Annotated[tuple[str, ...], Parameter(metavar="NAMES", show_default=False)]
_MOST_WITHOUT_TARGET = {"text": 0.5, "numbers": 0.8}  # in a last column that nobody has named
_LONGEST_SILENCE = 15  # seconds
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
        The column to explain. The default is the last, or the first of a phenotype file.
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


@dataclass(frozen=True)
class Data:
    """`nominal` is the estimators' `categorical_features`. Rows without a target are gone."""

    X: Any  # a data frame, genotypes or sparse columns, each with methods of its own
    y: "pd.Series"
    target: str
    task: str
    nominal: str | list[str]
    reading: "Reading"

    @property
    def is_genome(self) -> bool:
        return self.reading.packed is not None and not self.reading.is_sparse

    def part(self, names: list[str]) -> "Data":
        """With these features only."""
        X = getattr(self.X, "iloc", self.X)[:, self.X.columns.get_indexer(names)]
        if isinstance(self.nominal, str):
            return replace(self, X=X)
        kept = set(names)
        return replace(self, X=X, nominal=[name for name in self.nominal if name in kept])

    def count_missing(self) -> list[int]:
        return count_missing(self.X)

    def in_full(self, names: list[str]) -> "Reading":
        """A reading that has these columns in its table, for all of the file's rows."""
        return self.reading.in_full(names)


class Roles(NamedTuple):
    """What the flags make of a file's columns. `nominal` are categories whatever they hold."""

    target: str
    features: list[str]
    nominal: set[str]


class _VariantsRead:
    """Progress as a count, since a VCF does not say how many are to come."""

    def __init__(self) -> None:
        self._count, self._last_line = 0, monotonic()

    def advance(self) -> None:
        self._count += 1
        if (now := monotonic()) - self._last_line >= _LONGEST_SILENCE:
            self._last_line = now
            print(f"nearhit: variants read: {self._count:,}", file=sys.stderr, flush=True)


def count_missing(X: "pd.DataFrame | CompactColumns") -> list[int]:
    from nearhit._data.compact import CompactColumns

    return (X._count_missing() if isinstance(X, CompactColumns) else X.isna().sum()).tolist()


def check_count(flag: str, value: int | None, least: int = 1) -> None:
    if value is not None and value < least:
        raise ValueError(f"{flag} is {value}. Give a whole number of at least {least}.")


def sources(file: Path, options: Input) -> list[Path]:
    """The files that a command reads, and so must not replace."""
    from nearhit._io.genomes.formats import genome_format

    format = genome_format(path := file.expanduser())
    lists = [options.keep_people, options.remove, options.extract, options.exclude]
    return [*(format.files(path) if format else [file]), *filter(None, [options.phenotype, *lists])]


def as_settings(options: Input) -> "Settings":
    from nearhit._io.settings import Filters, Settings, checked, parse_na, parse_size

    if options.additive and options.categorical == ("all",):
        raise ValueError("--additive and --categorical all contradict each other. Give one.")
    own = ("task", "max_size", "na", "ignore", "additive", "keep_people", *Filters._fields)
    given: dict[str, Any] = vars(options) | {
        "keep": options.keep_people,
        "chr": options.chr or None,
    }
    settings = Settings(
        filters=Filters(*(given[name] for name in Filters._fields)),
        on_variant=_VariantsRead().advance,
        max_bytes=parse_size(options.max_size),
        na=parse_na(options.na),
        ignored=options.ignore,
        additive=options.additive or options.categorical == ("none",),
        all_categorical=options.categorical == ("all",),
        **{name: value for name, value in vars(options).items() if name not in own},
    )
    return checked(settings)


def assign_roles(reading: "Reading", options: Input) -> Roles:
    from nearhit._io.genomes.genetics import has_people
    from nearhit._io.names import find_name, find_names

    names = reading.names
    hint = "" if reading.has_header else "The file has no header, so give a column's number."
    if options.additive and not reading.genotypes and not has_people(reading):
        raise ValueError("--additive is for PLINK's and GAMETES' genotypes, but the file has none.")
    ids = [] if reading.ids is None else list(reading.ids.columns)
    ignored = set(find_names(options.ignore, names + ids, "ignore", hint))
    if reading.target is not None:
        target = reading.target
    elif options.target is not None:
        target = find_name(options.target, names, "target", hint)
    else:
        target = next((name for name in reversed(names) if name not in ignored), names[-1])
    if target in ignored:
        raise ValueError(f"--ignore names the target, {target!r}. Choose another --target.")
    features = [name for name in names if name != target and name not in ignored]
    if not features:
        raise ValueError("No column is left beside the target. Relief needs at least one feature.")
    keyword = options.categorical[0] if len(options.categorical) == 1 else None
    if keyword in ("all", "none") and keyword not in names:
        nominal = set(features if keyword == "all" else ())
        nominal.difference_update(find_names(options.numeric, names + ids, "numeric"))
    else:
        nominal = {*find_names(options.categorical, names, "categorical", hint)}
        nominal.update(() if options.additive else reading.genotypes)
    return Roles(target, features, nominal)


def check_target(y: "pd.Series", is_named: bool, remarks: "Remarks") -> None:
    from nearhit._io.remarks import counted

    known = (
        f"{counted(y.count(), 'row')} of {len(y):,} {'has' if y.count() == 1 else 'have'} a value"
    )
    most = _MOST_WITHOUT_TARGET["text" if y.dtype.kind == "O" else "numbers"]
    if y.count() < 2:
        remedy = "Give more rows, or another --target."
        remarks.refuse(f"{known} in {y.name!r}, but Relief compares rows. {remedy}")
    elif not is_named and y.isna().mean() > most:
        remarks.refuse(
            f"The last column, {y.name!r}, would be the target, but only {known} in it. Name the "
            "target with --target, even if it is this one."
        )
    elif y.nunique() == 1:
        remarks.refuse(
            f"The target, {y.name!r}, has only one value, so there is nothing to explain. "
            "Choose another --target."
        )


def as_target(
    reading: "Reading", roles: Roles, options: Input, task: str | None, remarks: "Remarks"
) -> "tuple[pd.Series, str]":
    """The target's known values, and the task."""
    from nearhit._data.target import infer_task
    from nearhit._io.reading import whole_if_possible

    task = task or (None if options.task == "auto" else options.task)
    column = reading.in_full([roles.target]).table[roles.target]
    check_target(column, bool(options.target or reading.target), remarks)
    y = whole_if_possible(column.dropna())
    if (roles.target in roles.nominal and task is None) or options.task == "classification":
        y = y.astype("category")
        task = task or "classification"
    return y, task or (reading.task if reading.target else None) or infer_task(y)


def load(file: Path, options: Input, task: str | None = None) -> Data:
    """Read the file and tell what was assumed. `task` is the one that a method insists on."""
    from nearhit._io.remarks import Remarks, counted
    from nearhit._io.source import Source
    from nearhit._io.table import read

    settings, remarks = as_settings(options), Remarks()
    reading = read(Source(file, settings), settings, remarks)
    roles = assign_roles(reading, options)
    remarks.raise_refusal()
    y, task = as_target(reading, roles, options, task, remarks)
    remarks.raise_refusal()
    for assumption in remarks.assumed:
        tell(assumption)
    for warning in remarks.warnings:
        tell(warning, "warning")
    if dropped := len(reading.table) - len(y):
        tell(f"dropped {counted(dropped, 'row')} without a target")
    tell(f"target: {roles.target} ({task}); {counted(len(y), 'row')}")
    X = reading.features(reading.table.index.isin(y.index), roles.features)
    # The reader has judged the columns that it left as text.
    is_text = {name for name, dtype in reading.table.dtypes.items() if dtype.kind == "O"}
    nominal = [name for name in roles.features if name in roles.nominal or name in is_text]
    return Data(X, y, roles.target, task, "all" if nominal == roles.features else nominal, reading)
