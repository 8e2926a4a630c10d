"""What every result offers."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearhit._io.writers.files import as_csv, whole_file
from nearhit._results.page import render
from nearhit._results.text import TextTable
from nearhit._utils import options
from nearhit._utils.messages import Caution
from nearhit._utils.text import printable

OutputPath = str | os.PathLike[str] | None
_ROWS_AT_A_GLANCE = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """`command` is the command line that made the result, if one did."""

    notes: list[str]
    target: str | None = None
    source: str = ""
    command: str = ""

    @property
    def warnings(self) -> list[str]:
        """The notes that were also given as warnings."""
        return [note for note in self.notes if isinstance(note, Caution)]

    def to_json(self, path: OutputPath = None, *, top: int | None = None) -> str | None:
        """Write the command's JSON to a file, or else return it. `top` limits the rows."""
        return written(json.dumps(self._as_json(_checked(top)), indent=2) + "\n", path)

    def to_text(self, path: OutputPath = None, *, top: int | None = None) -> str | None:
        """Write the command's tables to a file, or else return them. `top` limits the rows."""
        return written(self._as_text(_checked(top)), path)

    def __repr__(self) -> str:
        told = [*self._verdict(), *(f"warning: {each}" for each in self.warnings)]
        parts = [
            [*map(printable, told)],
            *(t.lines() for t in self._at_a_glance(_ROWS_AT_A_GLANCE)),
        ]
        parts[1] += filter(None, [self._rest(_ROWS_AT_A_GLANCE)])
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_html_(self) -> str:
        tables, rest = self._at_a_glance(_ROWS_AT_A_GLANCE), self._rest(_ROWS_AT_A_GLANCE)
        return render("notebook", tables=tables, rest=rest, verdict=self._verdict(), **self._told())

    def _at_a_glance(self, top: int) -> list[TextTable]:
        return self._tables(top)

    def _as_text(self, top: int | None) -> str:
        return "\n".join("\n".join(table.lines()) + "\n" for table in self._tables(top))

    def _told(self) -> dict[str, list[str]]:
        warnings = list(dict.fromkeys(self.warnings))
        notes = [note for note in dict.fromkeys(self.notes) if note not in warnings]
        return {"notes": notes, "warnings": warnings}

    def _page(self, template: str, values: dict[str, Any], path: OutputPath) -> str | None:
        about = {"source": self.source, "command": self.command}
        target = self.target or "the target"
        return written(render(template, target=target, **about, **self._told(), **values), path)

    def _verdict(self) -> list[str]:
        return []

    def _rest(self, top: int) -> str:
        """What the tables leave out."""
        return ""

    @abstractmethod
    def _as_json(self, top: int | None) -> dict[str, Any]: ...

    @abstractmethod
    def _tables(self, top: int | None) -> list[TextTable]: ...


class TabularResult(Result):
    def to_csv(self, path: OutputPath = None, *, top: int | None = None) -> str | None:
        """Write the command's CSV to a file, or else return it. `top` limits the rows."""
        return written(as_csv(self._csv_records(_checked(top))), path)

    @abstractmethod
    def _csv_records(self, top: int | None) -> Iterable[dict[str, Any]]: ...


def written(text: str, path: OutputPath) -> str | None:
    if path is None:
        return text
    with whole_file(Path(path).expanduser()) as stream:
        stream.write(text.encode(errors="backslashreplace"))
    return None


def more_rows(n_rows: int, top: int) -> str:
    return f"and {n_rows - top:,} more, in .features" if n_rows > top else ""


def _checked(top: int | None) -> int | None:
    return None if top is None else options.count("top", top)
