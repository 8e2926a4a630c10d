"""What `inspect` found out about a file."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from nearhit._results.result import Result
from nearhit._results.text import TextTable
from nearhit._utils.messages import Caution, Refusal
from nearhit._utils.text import printable, shorten

_LONGEST_NAME, _LONGEST_VALUE = 30, 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Overview(Result):
    """What `inspect` found out about a file. It shows itself in a notebook.

    Attributes
    ----------
    columns : pandas.DataFrame
        Each one's `name`, `role` and `kind`, its counts of `missing` cells and `distinct` values,
        its `min` and `max`, and its `commonest` values.
    notes : list of str
        What was assumed, with the `warnings` and the `refusals`.
    first_lines : list of str
        How the file starts, if it is text that gave no table at all.

    Examples
    --------
    >>> import nearhit
    >>> overview = nearhit.inspect("examples/subscribers.csv")
    >>> overview.target, overview.refusals
    ('churn', [])
    """

    columns: pd.DataFrame
    n_rows: int | None
    n_columns: int
    task: str | None
    first_lines: list[str]

    @property
    def refusals(self) -> list[str]:
        """Why the other functions would refuse the file as it is."""
        return [note for note in self.notes if isinstance(note, Refusal)]

    @property
    def _assumptions(self) -> list[str]:
        return [note for note in self.notes if not isinstance(note, Caution | Refusal)]

    def _as_json(self, top: int | None) -> dict[str, Any]:
        return {
            "readable": not self.refusals,
            "rows": self.n_rows,
            "n_columns": self.n_columns,
            "target": self.target,
            "task": self.task,
            "assumptions": self._assumptions,
            "warnings": self.warnings,
            "refusals": self.refusals,
            "columns": self.columns[:top].to_dict("records"),
            "first_lines": self.first_lines,
        }

    def __repr__(self) -> str:
        return self._as_text(50).rstrip()

    def _size(self) -> list[str]:
        lines = []
        if self.n_rows is not None:
            lines.append(f"{self.n_rows:,} rows, {self.n_columns:,} columns")
        if self.target is not None:
            lines.append(f"target: {self.target}" + f" ({self.task})" * bool(self.task))
        return lines

    def _verdict(self) -> list[str]:
        return [*self._size(), *(f"refused: {text}" for text in self.refusals)]

    def _rest(self, top: int | None) -> str:
        rest = self.n_columns - len(self.columns[:top])
        return f"and {rest:,} more" + "; --top gives more" * bool(self.command) if rest else ""

    def _tables(self, top: int | None) -> list[TextTable]:
        rows = [
            [
                shorten(printable(c["name"]), _LONGEST_NAME),
                f"{c['kind']:8}",
                f"{c['missing']:,}",
                _values(c),
            ]
            for c in self.columns[:top].to_dict("records")
        ]
        return [TextTable(["column", "kind", "missing", "values"], rows, ["missing"])] * bool(rows)

    def _as_text(self, top: int | None) -> str:
        lines = [*self._assumptions, *self._size()]
        for table in self._tables(top):
            lines += ["", *table.lines(), *filter(None, [self._rest(top)])]
        if self.first_lines:
            lines += ["", "The file starts:"]
            lines += [f"{n:>4}  {line}" for n, line in enumerate(self.first_lines, start=1)]
        doubts = [f"warning: {text}" for text in self.warnings]
        doubts += [f"refused: {text}" for text in self.refusals]
        if self.refusals and len(self.columns):
            doubts.append(
                "The columns above are a guess. The other commands refuse the file as it is."
            )
        lines += ["", *(doubts or ["Nothing is in doubt."])]
        return "\n".join(map(printable, lines)).lstrip("\n") + "\n"


def _values(column: dict[str, Any]) -> str:
    role = "" if column["role"] == "feature" else f"  [{column['role']}]"
    if column["min"] is not None:
        ends = column["min"], column["max"]
        return " to ".join(f"{e:.10g}" if isinstance(e, float) else str(e) for e in ends) + role
    common = [
        f"{shorten(c['value'], _LONGEST_VALUE)} ({c['count']:,})" for c in column["commonest"]
    ]
    rest = column["distinct"] - len(common)
    return ", ".join(common) + (f" and {rest:,} more" if rest else "") + role
