"""A second file that holds the target, joined to the table by ID."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from nearhit._data.text.spellings import MISSING, as_text, clean
from nearhit._io.formats.arrow import is_feather, is_parquet
from nearhit._io.formats.excel import is_workbook
from nearhit._io.formats.statfiles import is_statfile
from nearhit._io.genomes.genetics import add_phenotype, has_people, plink_spelling
from nearhit._io.genomes.id_lists import comparable
from nearhit._io.genomes.oxford import COVARIATES, PHENOTYPES, is_sample, read_sample
from nearhit._io.names import ROW_LABELS, folded
from nearhit._io.readers import read_source
from nearhit._io.reading import Reading
from nearhit._io.settings import Filters, Markers, Settings
from nearhit._io.source import Source
from nearhit._utils.messages import Option, did_you_mean, listing
from nearhit._utils.remarks import Remarks, counted, message_of, quoted, refusal

_HEADER = re.compile(rb"(?im)^(#?)(?:[^\n]*[ \t,;|])?[\"']?IID(?![^\s,;|\"'])")
_NO_PHENOTYPES = ("SID", "PAT", "MAT", "SEX")  # in PLINK's files, unless they are asked for
_HEAD_BYTES = 2**16


class Keys(NamedTuple):
    """The IDs on each side, as they are written, and the columns that they came from."""

    ours: pd.DataFrame
    theirs: pd.DataFrame
    our_names: list[str]
    their_names: list[str]


def join_phenotype(reading: Reading, source: Source, settings: Settings, remarks: Remarks) -> None:
    """Give the reading its target from the phenotype file."""
    file, is_plink = settings.phenotype, has_people(reading)
    if reading.is_sparse:
        raise refusal("A sparse file has no IDs by which to join a ", Option("phenotype"), " file.")
    try:
        source, own = prepare_second_file(source, reading, settings, PHENOTYPES + COVARIATES)
        other = _all_as_text(source, own)
        keys = plink_keys(reading, other) if is_plink else table_keys(reading, other)
        name, column = _choose_target(other, keys, is_plink, settings, remarks)
        markers = settings.markers(name)
        if is_plink and markers.has_usual:
            markers |= Markers(frozenset(["-9"]))
        ignored = [each for each in other.names if each != column]
        own = replace(own, ignored=ignored, na={column: markers})
        other = read_source(source, own, told := Remarks())
    except ValueError as error:
        raise refusal(f"In the phenotype file {file}: ", message_of(error)) from None
    told.assumed.clear()
    remarks.take_over(told, f"In {file}: ")
    rows = match_rows(keys, str(file), is_plink, remarks)
    index = reading.table.index

    def joined(cells: pd.DataFrame) -> pd.Series:
        return cells[column].reindex(rows).set_axis(index).rename(name)

    if name in reading.names:
        if is_plink:
            raise refusal(f"A variant and the phenotype are both named {name!r}. Rename one.")
        remarks.note(f"{name!r} comes from {file}, and not from the table")
    if names := [each for each in keys.our_names if each in reading.table]:
        reading.ids = keys.ours.set_axis(names, axis=1)
    elif reading.ids is None:
        reading.ids = keys.ours.set_axis(["ID"], axis=1)
    reading.table = reading.table.drop(columns=[name, *names], errors="ignore")
    written, of_table = joined(other.verbatim([column]).astype(object)), reading.verbatim
    if is_plink:
        add_phenotype(reading, joined(other.table), written, settings, remarks)
        written = plink_spelling(reading)
    else:
        reading.table = pd.concat([reading.table, joined(other.table)], axis=1)
        reading.target = name

    def verbatim(chosen: Sequence[str]) -> pd.DataFrame:
        cells = of_table([each for each in chosen if each != name]).loc[index]
        return pd.concat([cells, written], axis=1)[list(chosen)]

    reading.verbatim = verbatim


def phenotype_names(genome: Reading, source: Source, settings: Settings) -> list[str]:
    try:
        kinds = PHENOTYPES + COVARIATES
        other = _all_as_text(*prepare_second_file(source, genome, settings, kinds))
        return list(_columns_by_name(other, plink_keys(genome, other), is_plink=True))
    except ValueError as error:
        raise refusal(f"In the phenotype file {settings.phenotype}: ", message_of(error)) from None


def _all_as_text(source: Source, settings: Settings) -> Reading:
    """Only the target need make sense."""
    other = read_source(source, replace(settings, all_categorical=True, target="\0"), Remarks())
    if other.packed is not None:
        raise refusal("It is sparse or packed. Give an ordinary table.")
    return other


def prepare_second_file(
    source: Source, reading: Reading, settings: Settings, kinds: Collection[str]
) -> tuple[Source, Settings]:
    """The options on layout describe the table, unless that is a genome and has none.

    `kinds` are the types of column to take from a .sample file.
    """
    own = replace(settings, phenotype=None, target=None, all_categorical=False, transpose=False)
    own = replace(own, filters=Filters())
    if reading.packed is None:
        layout = dict.fromkeys(["sep", "header", "sheet", "skip", "header_rows", "skip_footer"])
        own = replace(own, **layout)  # type: ignore[arg-type]
    is_binary = any(test(source) for test in (is_workbook, is_parquet, is_feather, is_statfile))
    if is_binary or not has_people(reading):
        return source, own
    data = source.text.utf8
    if is_sample(data):
        people, types = read_sample(data.decode(), "It", kinds)
        data = people.to_csv(sep=" ", index=False).encode()
        discrete = [name for name in people if types.get(name) == "D"]
        own = replace(own, categorical=[*own.categorical, *discrete])
    # The last line that names the IDs, since a title above it may speak of them too.
    header = [None, *_HEADER.finditer(data[:_HEAD_BYTES])][-1]
    if header:  # PLINK 2 starts it with #, which would make it a comment
        data = data[header.start() : header.start(1)] + data[header.end(1) :]
        own = replace(own, skip=None)
    # PLINK splits at any run of tabs and spaces.
    widths = {len(line.split()) for line in data.splitlines() if line.strip()}
    is_spaced = len(widths) == 1 and min(widths) > 1 and not re.search(rb"[,;|\"]", data)
    sep = own.sep or (" " if is_spaced else None)
    own = replace(own, sep=sep, encoding="utf-8", header=bool(header or own.header))
    return Source(io.BytesIO(data), own), own


def _ids(reading: Reading, names: list[str]) -> pd.DataFrame:
    """As text, so that 007 is not 7."""
    cells = reading.verbatim(names).loc[reading.table.index].astype(object)
    return cells.map(lambda cell: "" if pd.isna(cell) else clean(as_text(cell)))


def plink_keys(reading: Reading, other: Reading) -> Keys:
    named = {name.lstrip("#").upper(): name for name in other.names}
    keys = {key: named[key] for key in ("FID", "IID") if key in named}
    if "IID" not in keys:
        keys = dict(zip(("FID", "IID"), other.names, strict=False))
    assert reading.ids is not None
    people = {name.lstrip("#"): name for name in reading.ids}
    ours = _ids(reading, [people["FID"], people["IID"]]).set_axis(["FID", "IID"], axis=1)
    theirs = _ids(other, [*keys.values()]).set_axis(
        list(keys) if len(keys) > 1 else ["IID"], axis=1
    )
    return Keys(*comparable(ours, theirs), [], [*keys.values()])


def table_keys(reading: Reading, other: Reading) -> Keys:
    """A column of one name in both files. Else the labels of the rows, or the first columns."""
    named = {folded(name): name for name in reading.names} if reading.has_header else {}
    shared = [name for name in other.names if folded(name) in named and other.has_header]
    first = other.names[0]
    for name in shared if reading.ids is None else ():
        theirs = _ids(other, [name])
        if name == first or (theirs[name].is_unique and other.table[name].dtype.kind != "f"):
            ours = named[folded(name)]
            return Keys(_ids(reading, [ours]), theirs, [ours], [name])
    our_names = [ROW_LABELS if reading.has_labels else reading.names[0]]
    if reading.ids is not None:
        ids, our_names = reading.ids, []
    elif reading.has_labels or reading.table.dtypes.iloc[0].kind == "O":
        ids = _ids(reading, our_names)
    else:
        raise refusal("It shares no column of IDs with the table. Give those columns one name.")
    candidates = _ids(other, [ROW_LABELS] * other.has_labels + other.names[:20])
    name = candidates.isin(set(ids.iloc[:, 0])).sum().idxmax()
    return Keys(ids, candidates[[name]], our_names, [name])


def _columns_by_name(other: Reading, keys: Keys, is_plink: bool) -> dict[str, str]:
    """A phenotype's name and its column in the file differ where that has no header."""
    columns = [name for name in other.names if name not in keys.their_names]
    if not columns:
        example = "FID, IID and a phenotype, or start with a header such as: IID height"
        needed = example if is_plink else "IDs and a target"
        raise refusal(f"It has only {counted(len(other.names), 'column')}. Give {needed}.")
    if other.has_header:
        return {name: name for name in columns}
    return {f"PHENO{number}": name for number, name in enumerate(columns, start=1)}


def _choose_target(
    other: Reading, keys: Keys, is_plink: bool, settings: Settings, remarks: Remarks
) -> tuple[str, str]:
    """Its name, and its column."""
    names, wanted = _columns_by_name(other, keys, is_plink), settings.target
    if wanted is None:
        passed_over = _NO_PHENOTYPES if is_plink else ()
        name, *_ = sorted(names, key=lambda each: each.upper() in passed_over)
        if len(names) > 1:
            taken = f"Of {len(names)} phenotypes, {name!r} was taken. Name one with "
            remarks.warn(taken, Option("target"), ".")
        return name, names[name]
    found = [wanted] if wanted in names else [n for n in names if folded(n) == folded(wanted)]
    if not found:
        hint = did_you_mean(wanted, names, f"It has {listing([*map(repr, names)], 8)}.")
        raise refusal(Option("target"), f" names {wanted!r}, which is no column of it. {hint}")
    return found[0], names[found[0]]


def match_rows(keys: Keys, file: str, is_plink: bool, remarks: Remarks) -> pd.Index:
    """For each of our rows, the label of its row in the phenotype file, or NaN."""
    ours, theirs = (pd.MultiIndex.from_frame(ids) for ids in (keys.ours, keys.theirs))
    by = " and ".join(name or "row label" for name in keys.ours.columns)
    table, unit = ("the genome", "people") if is_plink else ("the table", "rows")
    is_ours = theirs.isin(ours) & ~keys.theirs.isin([""] if is_plink else MISSING).all(axis=1)
    if not is_ours.any():
        remedy = "Its first columns must be FID and IID, or a header must name them."
        raise refusal(
            f"No {by} in {file} is in {table}. It has {quoted(' '.join(theirs[-1]))}, and {table} "
            f"{quoted(' '.join(ours[-1]))}. ",
            remedy if is_plink else "Spell the IDs alike, and give their columns one name.",
        )
    labels, theirs = keys.theirs.index[is_ours], theirs[is_ours.to_numpy()]
    has_match = ours.isin(theirs)
    # A table may have several rows for one ID, as for repeated visits.
    for ids, where in ((theirs, file), (ours[has_match & is_plink], table)):
        if ids.has_duplicates:
            repeated = quoted(" ".join(ids[ids.duplicated()][0]))
            raise refusal(f"{repeated} is in {where} twice. Give each {by} one row.")
    remarks.note(
        f"matched {has_match.sum():,} of {len(ours):,} {unit} by {by}; without a match: "
        f"{(~has_match).sum():,} in {table}, {(~is_ours).sum():,} in {file}"
    )
    return pd.Index(pd.Series(labels, theirs).reindex(ours))
