"""`nearhit inspect`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from nearhit._cli.inputs import File, Input, check_count, sources
from nearhit._io.writers.files import check_outputs, write_result
from nearhit._utils.text import printable, shorten

if TYPE_CHECKING:
    from nearhit._cli.overview import Column, Overview

_MOST_COLUMNS_ON_A_TERMINAL, _MOST_COLUMNS = 50, 10_000
_LONGEST_NAME, _LONGEST_VALUE = 30, 20


def inspect(
    file: File,
    /,
    *,
    top: Annotated[int | None, Parameter(metavar="N")] = None,
    format: Literal["table", "json"] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    options: Input = Input(),
) -> None:
    """Show how a file is read, and what is in doubt. Works on files that the others refuse.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    top
        Describe only the first N columns, and the target. The default is 50 on a terminal, and
        else 10,000.
    format
        The default is a table, or JSON for an --output file that ends in .json.
    output
        Write to this file in place of standard output.
    """
    from nearhit._cli.overview import look_at

    check_count("--top", top)
    output = None if str(output) == "-" else output
    check_outputs(sources(file, options), output=output)
    suffix = output.suffix.lower() if output else ""
    if format is None and suffix not in ("", ".json", ".txt"):
        raise ValueError(f"--output can't write this result as {suffix}. Use .json or .txt.")
    is_json = format == "json" or (format is None and suffix == ".json")
    is_on_screen = output is None and not is_json and sys.stdout.isatty()
    most = top or (_MOST_COLUMNS_ON_A_TERMINAL if is_on_screen else _MOST_COLUMNS)
    overview = look_at(file, options, most)
    write_result(json.dumps(overview, indent=2) + "\n" if is_json else _as_text(overview), output)


def _as_text(overview: "Overview") -> str:
    lines = [*overview["assumptions"]]
    if overview["rows"] is not None:
        lines.append(f"{overview['rows']:,} rows, {overview['n_columns']:,} columns")
    if overview["target"] is not None:
        task = f" ({overview['task']})" if overview["task"] else ""
        lines.append(f"target: {overview['target']}{task}")
    if overview["columns"]:
        lines += ["", *_column_lines(overview["columns"])]
        if rest := overview["n_columns"] - len(overview["columns"]):
            lines.append(f"and {rest:,} more; --top gives more")
    if overview["first_lines"]:
        lines += ["", "The file starts:"]
        lines += [f"{n:>4}  {line}" for n, line in enumerate(overview["first_lines"], start=1)]
    doubts = [f"warning: {text}" for text in overview["warnings"]]
    doubts += [f"refused: {text}" for text in overview["refusals"]]
    if overview["refusals"] and overview["columns"]:
        doubts.append("The columns above are a guess. The other commands refuse the file as it is.")
    lines += ["", *(doubts or ["Nothing is in doubt."])]
    return "\n".join(map(printable, lines)).lstrip("\n") + "\n"


def _column_lines(columns: "list[Column]") -> list[str]:
    from rich.cells import cell_len, set_cell_size

    names = ["column", *(shorten(printable(c["name"]), _LONGEST_NAME) for c in columns)]
    width = max(map(cell_len, names))
    rest = [f"{'kind':8}  {'missing':>7}  values"]
    for column in columns:
        role = "" if column["role"] == "feature" else f"  [{column['role']}]"
        rest.append(f"{column['kind']:8}  {column['missing']:>7,}  {_values(column)}{role}")
    return [f"{set_cell_size(name, width)}  {line}" for name, line in zip(names, rest, strict=True)]


def _values(column: "Column") -> str:
    if column["min"] is not None:
        ends = column["min"], column["max"]
        return " to ".join(f"{end:.10g}" if isinstance(end, float) else str(end) for end in ends)
    common = [
        f"{shorten(c['value'], _LONGEST_VALUE)} ({c['count']:,})" for c in column["commonest"]
    ]
    rest = column["distinct"] - len(common)
    return ", ".join(common) + (f" and {rest:,} more" if rest else "")
