"""The columns that are neither features nor the target: covariates, groups and events."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from nearhit._io.covariates import choose_columns, join_columns
from nearhit._io.loading.request import Request, covariate_files
from nearhit._io.loading.roles import Roles, names_the_target
from nearhit._io.names import find_name, find_names
from nearhit._io.reading import Reading
from nearhit._io.settings import as_texts
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, refusal


@dataclass
class ColumnFinder:
    """A name is sought in the table, among its IDs, and then in the phenotype file.

    taken    the names that were asked for
    joined   the columns that came from covariate files, and the table's IDs that they joined by
    """

    reading: Reading
    roles: Roles
    request: Request
    taken: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)

    @cached_property
    def _beside(self) -> list[pd.DataFrame]:
        reading, settings = self.reading, self.request.settings
        tables = [] if reading.ids is None else [reading.ids]
        if settings.phenotype:
            tables.append(join_columns(settings.phenotype, reading, settings, Remarks())[0])
        return tables

    @cached_property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(n for each in [self.reading.names, *self._beside] for n in each))

    def column(self, wanted: Any, option: str) -> pd.Series:
        name, reading = find_name(str(wanted), self._names, option), self.reading
        if name == self.roles.target:
            raise names_the_target(option, name)
        self.taken.append(name)
        tables = [reading.in_full([name]).table] if name in reading.names else self._beside
        cells = next(table for table in tables if name in table).loc[reading.table.index, name]
        is_nominal = name in self.roles.nominal or cells.dtype.kind == "O"
        return cells.astype("category") if is_nominal else cells

    def covariates(self, remarks: Remarks) -> pd.DataFrame | None:
        request, parts = self.request, list[Any]()
        given = as_texts(request.covariates)
        files = covariate_files([each for each in given if each not in self._names])
        if request.covar_name and not files:
            fault = " picks columns of a file. Give one that exists in "
            raise refusal(Option("covar_name"), fault, Option("covariates"), ".")
        for file in files:
            columns, keys = join_columns(file, self.reading, request.settings, remarks)
            if twice := [name for part in parts for name in part if name in columns]:
                fault = f" have the column {twice[0]!r}. Rename one."
                raise refusal("Two files in ", Option("covariates"), fault)
            parts.append(columns.drop(columns=[self.roles.target, *self.taken], errors="ignore"))
            self.joined += [*keys, *parts[-1]]
        if request.covar_name:
            wanted = as_texts(request.covar_name)
            parts = [choose_columns(pd.concat(parts, axis=1), wanted, "covar_name")]
        if names := [each for each in given if Path(each).expanduser() not in files]:
            hint = "Give columns' names with commas between, or a file that exists."
            hint *= any("." in each for each in names)
            chosen = find_names(names, self._names, "covariates", hint)
            parts += [self.column(name, "covariates") for name in chosen]
        if not parts:
            return None
        table = pd.concat(parts, axis=1)
        return table.loc[:, ~table.columns.duplicated()]
