"""The columns that `nearhit find` takes out of the features: covariates, groups and events."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nearhit._cli.inputs import Data, Input, as_settings, load
from nearhit._cli.messages import tell
from nearhit._utils.messages import listing

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_EVENTS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Study(NamedTuple):
    """`data` without the other columns, and the arguments of `SelectRelevant.fit` after X."""

    data: Data
    y: "pd.Series | np.ndarray"
    covariates: "pd.DataFrame | None"
    groups: "pd.Series | None"


def covariate_file(covar: tuple[str, ...]) -> Path | None:
    return Path(covar[0]) if len(covar) == 1 and Path(covar[0]).is_file() else None


def load_study(
    file: Path, options: Input, covar: tuple[str, ...], groups: str | None, event: str | None
) -> Study:
    """A name is sought in the table, among its IDs, and then in the phenotype file."""
    import numpy as np
    import pandas as pd

    from nearhit._readers.names import find_name, find_names

    data = load(file, options, None if event is None else "regression")
    reading, second = data.reading, covariate_file(covar)
    beside = [] if reading.ids is None else [reading.ids]
    if options.phenotype and (groups or event or (covar and not second)):
        beside.append(_joined(options.phenotype, data, options, is_told=False)[0])
    names = list(dict.fromkeys([*reading.names, *(name for each in beside for name in each)]))
    used: list[str] = []

    def column(name: str, flag: str) -> pd.Series:
        if name == data.target:
            raise ValueError(f"{flag} names the target, {name!r}. Choose another --target.")
        used.append(name)
        tables = [data.in_full([name]).table] if name in reading.names else beside
        cells = next(table for table in tables if name in table).loc[data.y.index, name]
        nominal = data.X.columns if data.nominal == "all" else data.nominal
        return cells.astype("category") if name in nominal else cells

    y, covariates, labels = data.y, None, None
    if event is not None:
        events = _as_events(column(find_name(event, names, "event"), "--event"))
        y = np.rec.fromarrays([events, data.y.to_numpy()])
        tell(f"{data.target} is the time to an event, which happened in {events.sum():,} rows")
    if groups is not None:
        labels = column(find_name(groups, names, "groups"), "--groups")
        tell(f"groups: {labels.nunique():,}, by {labels.name}")
    if second is not None:
        covariates, keys = _joined(second, data, options, is_told=True)
        covariates = covariates.drop(columns=[data.target, *used], errors="ignore")
        covariates = covariates.loc[data.y.index]
        used += [*keys, *covariates]
    elif covar:
        hint = "Give columns' names with commas between, or a file that exists."
        chosen = dict.fromkeys(find_names(covar, names, "covar", hint * ("." in covar[0])))
        covariates = pd.concat([column(name, "--covar") for name in chosen], axis=1)
    if covariates is not None:
        tell(f"covariates: {listing(covariates.columns.tolist(), 12)}")
    return Study(_without(data, used), y, covariates, labels)


def _without(data: Data, names: list[str]) -> Data:
    is_kept = ~data.X.columns.isin(names)
    if is_kept.all():
        return data
    if not is_kept.any():
        raise ValueError("No feature is left to test. Name fewer columns in --covar.")
    nominal = data.nominal
    nominal = nominal if isinstance(nominal, str) else [n for n in nominal if n not in names]
    return replace(data, X=data.columns(is_kept.nonzero()[0]), nominal=nominal)


def _as_events(cells: "pd.Series") -> "np.ndarray":
    spellings = cells.astype(object).map(lambda cell: str(cell).lower().removesuffix(".0"))
    if len(odd := spellings[~spellings.isin(_EVENTS)]):
        raise ValueError(
            f"--event names {cells.name!r}, which holds {odd.iloc[0]!r}. Give 1 or yes where the "
            "event happened, and 0 or no where the time is censored."
        )
    return spellings.map(_EVENTS).to_numpy(bool)


def _joined(
    path: Path, data: Data, options: Input, *, is_told: bool
) -> "tuple[pd.DataFrame, list[str]]":
    """A second file's columns for the table's rows, and the table's columns of IDs."""
    from nearhit._readers.formats import read_source
    from nearhit._readers.genetics import has_people
    from nearhit._readers.phenotypes import match_rows, plink_keys, prepare_second_file, table_keys
    from nearhit._readers.remarks import Remarks, message_of, refusal
    from nearhit._readers.settings import Markers
    from nearhit._readers.source import Source

    reading, settings, remarks = data.reading, as_settings(options), Remarks()
    is_plink = has_people(reading)
    try:
        source, own = prepare_second_file(Source(path, settings), reading, settings)
        as_text = read_source(source, replace(own, all_categorical=True, target="\0"), Remarks())
        keys = (plink_keys if is_plink else table_keys)(reading, as_text)
        markers = own.markers("") | Markers(frozenset(["-9"] * is_plink))
        own = replace(own, ignored=keys.their_names, na={**own.na, None: markers})
        table = read_source(source, own, remarks).table
        remarks.raise_refusal()
        remarks.assumed.clear()
        rows = match_rows(keys, str(path), is_plink, remarks)
    except ValueError as error:
        raise refusal(f"In {path}: ", message_of(error)) from None
    for note in remarks.assumed * is_told:
        tell(note)
    for warning in remarks.warnings * is_told:
        tell(refusal(f"In {path}: ", warning), "warning")
    table = table.drop(columns=keys.their_names, errors="ignore").reindex(rows)
    return table.set_axis(reading.table.index), keys.our_names
