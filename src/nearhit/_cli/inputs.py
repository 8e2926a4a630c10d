"""The options that say what to read, and the way from them to features and a target."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from nearhit._cli.messages import tell
from nearhit._cli.names import find_name, find_names, split_names

if TYPE_CHECKING:
    import pandas as pd

    from nearhit._readers.reading import CompactReading, Reading, Remarks

File = Annotated[Path, Parameter(allow_leading_hyphen=True)]
_Names = Annotated[tuple[str, ...], Parameter(metavar="NAMES", show_default=False)]
_COLUMNS, _FILE = Group("Columns", sort_key=1), Group("File", sort_key=3)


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
    ignore
        Columns to leave out, with commas between.
    phenotype
        For a .bed: a file of FID, IID and phenotypes, in place of the one in the .fam.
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
    sheet
        An Excel sheet's name or number. The default is the first with a table.
    date_order
        How to read 01/02/2024, where the column does not show it.
    max_size
        Refuse a file that is larger than this, packed or unpacked.
    """

    target: Annotated[str | None, Parameter(group=_COLUMNS, metavar="NAME")] = None
    task: Annotated[Literal["auto", "classification", "regression"], Parameter(group=_COLUMNS)] = (
        "auto"
    )
    categorical: Annotated[_Names, Parameter(group=_COLUMNS)] = ()
    ignore: Annotated[_Names, Parameter(group=_COLUMNS)] = ()
    phenotype: Annotated[Path | None, Parameter(group=_COLUMNS, metavar="FILE")] = None
    additive: Annotated[bool, Parameter(group=_COLUMNS)] = False
    sep: Annotated[str | None, Parameter(group=_FILE)] = None
    encoding: Annotated[str | None, Parameter(group=_FILE)] = None
    decimal: Annotated[str | None, Parameter(group=_FILE)] = None
    header: Annotated[bool | None, Parameter(group=_FILE, negative="--no-header")] = None
    sheet: Annotated[str | None, Parameter(group=_FILE)] = None
    date_order: Annotated[Literal["dmy", "mdy"] | None, Parameter(group=_FILE)] = None
    max_size: Annotated[str, Parameter(group=_FILE, metavar="SIZE")] = "2GB"


@dataclass(frozen=True)
class Data:
    """`nominal` is the estimators' `categorical_features`. Rows without a target are gone.

    X is a data frame, or the compact columns of a `CompactReading`.
    """

    X: Any
    y: "pd.Series"
    target: str
    task: str
    nominal: str | list[str]
    reading: "Reading | CompactReading"

    @property
    def is_genome(self) -> bool:
        return hasattr(self.X, "variants")

    def columns(self, features: Any) -> Any:
        """X, with the features at some positions only."""
        return getattr(self.X, "iloc", self.X)[:, features]

    def count_missing(self) -> list[int]:
        is_frame = hasattr(self.X, "isna")
        return (self.X.isna().sum() if is_frame else self.X._count_missing()).tolist()

    def in_full(self, names: list[str]) -> "Reading":
        """A reading that has these columns in its table, for all of the file's rows."""
        return self.reading.narrow(names) if hasattr(self.reading, "narrow") else self.reading


def check_count(flag: str, value: int | None, least: int = 1) -> None:
    if value is not None and value < least:
        raise ValueError(f"{flag} is {value}. Give a whole number of at least {least}.")


def sources(file: Path, options: Input) -> list[Path]:
    """The files that a command reads, and so must not replace."""
    from nearhit._readers.bed import fileset, is_plink

    return [*(fileset(file) if is_plink(file) else [file]), *filter(None, [options.phenotype])]


def _read(file: Path, options: Input) -> "tuple[Reading | CompactReading, Remarks]":
    from nearhit._readers.bed import is_plink
    from nearhit._readers.plink import read_fileset
    from nearhit._readers.reading import Settings
    from nearhit._readers.source import parse_size
    from nearhit._readers.table import check_settings, read

    as_text = [*options.categorical, *options.ignore]
    settings = Settings(
        parse_size(options.max_size),
        options.sep,
        options.encoding,
        options.decimal,
        options.header,
        options.sheet,
        options.date_order,
        as_text={*as_text, *split_names(as_text)},
    )
    settings = check_settings(settings)
    if is_plink(file):
        additive = options.additive or options.categorical == ("none",)
        return read_fileset(file, options.phenotype, options.target, additive, settings)
    if options.phenotype is not None:
        raise ValueError("--phenotype goes with a PLINK .bed. Name a table's own with --target.")
    return read(file, settings)


def load(file: Path, options: Input, task: str | None = None) -> Data:
    """Read the file and tell what was assumed. `task` is the one that a method insists on."""
    from nearhit._data.target import infer_task
    from nearhit._readers.reading import CompactReading, counted, whole_if_possible

    task = task or (None if options.task == "auto" else options.task)
    if options.additive and options.categorical == ("all",):
        raise ValueError("--additive and --categorical all contradict each other. Give one.")
    reading, remarks = _read(file, options)
    if isinstance(reading, CompactReading):
        names, genotypes, hint = reading.names, [], ""
    else:
        names, genotypes = reading.table.columns.tolist(), reading.genotypes
        hint = "" if reading.has_header else " The file has no header, so give a column's number."
    if options.additive and not genotypes and reading.people is None:
        raise ValueError("--additive is for PLINK's and GAMETES' genotypes, but the file has none.")
    # A fileset's reader has chosen the phenotype, and no variant may take its place.
    is_chosen = isinstance(reading, CompactReading) and reading.people is not None
    target = names[-1]
    if options.target is not None and not is_chosen:
        target = find_name(options.target, names, "--target", hint)
    people = [] if reading.people is None else list(reading.people.columns)
    ignored = set(find_names(options.ignore, names + people, "--ignore", hint))
    if options.target is None and not is_chosen and target in ignored:
        target = next((name for name in reversed(names) if name not in ignored), target)
    if target in ignored:
        raise ValueError(f"--ignore names the target, {target!r}. Choose another --target.")
    offered = reading.X.columns.tolist() if isinstance(reading, CompactReading) else names
    features = [name for name in offered if name != target and name not in ignored]
    if not features:
        raise ValueError("No column is left beside the target. Relief needs at least one feature.")

    keyword = options.categorical[0] if len(options.categorical) == 1 else None
    if keyword in ("all", "none") and keyword not in names:
        declared = set(features if keyword == "all" else ())
    else:
        declared = {*find_names(options.categorical, names, "--categorical", hint)}
        declared.update(() if options.additive else genotypes)

    table = (reading.narrow([target]) if isinstance(reading, CompactReading) else reading).table
    has_target = table[target].notna()
    if has_target.sum() < 2:
        raise ValueError(
            f"{counted(has_target.sum(), 'row')} of {len(table):,} has a value in {target!r}, but "
            "Relief compares rows. Give more rows, or another --target."
        )
    if table[target].nunique() == 1:
        raise ValueError(
            f"The target, {target!r}, has only one value, so there is nothing to explain. "
            "Choose another --target."
        )
    for assumption in remarks.assumed:
        tell(assumption)
    for doubt in remarks.doubts:
        tell(doubt, "warning")
    if dropped := len(table) - int(has_target.sum()):
        tell(f"dropped {counted(dropped, 'row')} without a target")
        table = table[has_target]

    y = whole_if_possible(table[target])
    if (target in declared and task is None) or options.task == "classification":
        y = y.astype("category")
    task = task or infer_task(y)
    tell(f"target: {target} ({task}); {counted(len(table), 'row')}")
    nominal = [name for name in features if name in declared]
    if isinstance(reading, CompactReading):
        X = reading.X[has_target.to_numpy(), reading.X.columns.get_indexer(features)]
    else:
        X = table[features]
    return Data(X, y, target, task, "all" if nominal == features else nominal, reading)
