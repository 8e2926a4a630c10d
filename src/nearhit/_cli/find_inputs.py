"""The columns that `nearhit find` takes out of the features: covariates, groups and events."""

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
    """`data` without the other columns, and the arguments of `SelectRelevant.fit` after X.

    `names` are the table's own columns among those arguments.
    """

    data: Data
    y: "pd.Series | np.ndarray"
    covariates: "pd.DataFrame | None"
    groups: "pd.Series | None"
    names: list[str]


def covariate_files(covar: tuple[str, ...]) -> list[Path]:
    return [Path(each).expanduser() for each in covar if Path(each).expanduser().is_file()]


def load_study(
    file: Path,
    options: Input,
    covar: tuple[str, ...],
    covar_name: tuple[str, ...],
    groups: str | None,
    event: str | None,
) -> Study:
    """A name is sought in the table, among its IDs, and then in the phenotype file."""
    import numpy as np
    import pandas as pd

    from nearhit._io.covariates import choose_columns
    from nearhit._io.names import find_name, find_names

    files = covariate_files(covar)
    covar = tuple(each for each in covar if Path(each).expanduser() not in files)
    if covar_name and not files:
        raise ValueError("--covar-name picks columns of a file. Give one that exists in --covar.")
    data = load(file, options, None if event is None else "regression")
    reading = data.reading
    beside = [] if reading.ids is None else [reading.ids]
    if options.phenotype and (groups or event or covar):
        beside.append(_joined(options.phenotype, data, options, is_told=False)[0])
    names = list(dict.fromkeys([*reading.names, *(name for each in beside for name in each)]))
    used: list[str] = []
    joined: list[str] = []

    def column(name: str, flag: str) -> pd.Series:
        if name == data.target:
            raise ValueError(f"{flag} names the target, {name!r}. Choose another --target.")
        used.append(name)
        tables = [data.in_full([name]).table] if name in reading.names else beside
        cells = next(table for table in tables if name in table).loc[data.y.index, name]
        nominal = data.X.columns if data.nominal == "all" else data.nominal
        return cells.astype("category") if name in nominal else cells

    y, parts, labels = data.y, [], None
    if event is not None:
        events = _as_events(column(find_name(event, names, "event"), "--event"))
        y = np.rec.fromarrays([events, data.y.to_numpy()], [("event", bool), ("time", float)])
        tell(f"{data.target} is the time to an event, which happened in {events.sum():,} rows")
    if groups is not None:
        labels = column(find_name(groups, names, "groups"), "--groups")
        tell(f"groups: {labels.nunique():,}, by {labels.name}")
    for second in files:
        columns, keys = _joined(second, data, options, is_told=True)
        parts.append(columns.drop(columns=[data.target, *used], errors="ignore").loc[data.y.index])
        if twice := [name for part in parts[:-1] for name in part if name in columns]:
            raise ValueError(f"Two files in --covar have the column {twice[0]!r}. Rename one.")
        joined += [*keys, *parts[-1]]
    if covar_name:
        parts = [choose_columns(pd.concat(parts, axis=1), list(covar_name), "covar_name")]
    if covar:
        hint = "Give columns' names with commas between, or a file that exists."
        chosen = find_names(covar, names, "covar", hint * any("." in each for each in covar))
        parts += [column(name, "--covar") for name in chosen]
    covariates = pd.concat(parts, axis=1) if parts else None
    if covariates is not None:
        covariates = covariates.loc[:, ~covariates.columns.duplicated()]
        tell(f"covariates: {listing(covariates.columns.tolist(), 12)}")
    own = [name for name in dict.fromkeys(used) if name in reading.names]
    return Study(_without(data, used + joined), y, covariates, labels, own)


def _without(data: Data, names: list[str]) -> Data:
    is_kept = ~data.X.columns.isin(names)
    if is_kept.all():
        return data
    if not is_kept.any():
        raise ValueError("No feature is left to test. Name fewer columns in --covar.")
    return data.part(data.X.columns[is_kept].tolist())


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
    from nearhit._io.covariates import join_columns
    from nearhit._io.remarks import Remarks

    joined = join_columns(path, data.reading, as_settings(options), remarks := Remarks())
    for note in remarks.assumed * is_told:
        tell(note)
    for warning in remarks.warnings * is_told:
        tell(warning, "warning")
    return joined
