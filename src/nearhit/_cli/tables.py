"""Write some of the input's columns again, with their values unchanged."""

import datetime
import gzip
import sys
from pathlib import Path
from typing import IO, Any

import pandas as pd

from nearhit._cli.messages import tell
from nearhit._cli.outputs import as_text_cell, is_formula, print_lines, whole_file
from nearhit._readers.reading import Reading
from nearhit._readers.remarks import quoted
from nearhit._readers.spellings import MISSING
from nearhit._utils.extras import require
from nearhit._utils.messages import listing

_TEXT = ("", ".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff", ".raw")
_LARGEST_SHEET = (1_048_575, 16_384)
_LONGEST_CELL = 32_767
_EXACT_IN_A_FLOAT = 2**53
_ISO = r"\d{4}-\d\d-\d\d([T ][\d:.]+)?"
_CODE = r"-?(0\d|\d{16})"  # digits that a number would lose
_ARFF_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


def check_format(path: Path | None) -> None:
    suffix = _suffix(path)
    is_packed = path is not None and path.suffix.lower() == ".gz"
    if suffix == ".xlsx" and not is_packed:
        require("xlsxwriter", extra="excel", purpose="Writing Excel")
    elif suffix == ".parquet" and not is_packed:
        require("pyarrow", extra="parquet", purpose="Writing Parquet")
    elif suffix not in _TEXT:
        raise ValueError(
            f"--output can't be {path}. End it in .csv, .tsv, .xlsx, .parquet, .arff or .raw."
        )


def _suffix(path: Path | None) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix if path else ""


def write_columns(reading: Reading, names: list[str], path: Path | None) -> None:
    """The target is the last of the `names`."""
    suffix = _suffix(path)
    if suffix == ".raw" and reading.ids is not None and names[-1] == reading.table.columns[-1]:
        order = [*reading.ids.columns, names[-1], *names[:-1]]  # the format's own
        cells = reading.verbatim(order).rename(columns={names[-1]: "PHENOTYPE"})
    else:
        cells = reading.verbatim(names)
    cells = cells.loc[reading.table.index]
    if path is None:
        print_lines(_as_text(cells, reading, suffix), escape=sys.stdout.isatty())
        return
    with whole_file(path) as file:
        if suffix == ".xlsx":
            _write_excel(_as_values(cells, reading), file)
        elif suffix == ".parquet":
            _as_values(cells, reading).apply(_of_one_type).to_parquet(file, index=False)
        else:
            # Excel reads UTF-8 only after a BOM, and a file that was no plain UTF-8 came from it.
            is_plain = reading.encoding.lower() in ("utf-8", "utf8")
            if suffix == ".arff":
                data = _as_arff(_as_values(cells, reading), reading).encode()
            else:
                data = _as_text(cells, reading, suffix).encode("utf-8" if is_plain else "utf-8-sig")
            file.write(gzip.compress(data, 6) if path.suffix.lower() == ".gz" else data)


def _as_text(cells: pd.DataFrame, reading: Reading, suffix: str) -> str:
    sep = reading.sep or ","
    if suffix in (".tsv", ".tab"):
        sep = "\t"
    elif (sep == " " and suffix != ".raw") or (suffix == ".csv" and sep != ";"):
        sep = ";" if reading.decimal == "," else ","
    header = [as_text_cell(name) for name in cells.columns]
    changed = [repr(new) for new, old in zip(header, cells.columns, strict=True) if new != old]
    if changed:
        tell(f"so that they stay text, some names were written as {listing(changed, 3)}")
    for name, column in cells.items():
        is_text = name not in reading.table or reading.table[name].dtype.kind == "O"
        texts = column.unique() if is_text else ()
        if found := next((c for c in texts if isinstance(c, str) and is_formula(c)), None):
            tell(
                f"A spreadsheet would run {quoted(found)} in column {name!r} as a formula. "
                "To open the table in one, write it as .xlsx.",
                "warning",
            )
            break
    names = header if reading.has_header else False
    return str(cells.to_csv(sep=sep, header=names, index=False, lineterminator="\n"))


def _as_values(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """For formats with types: numbers and dates where that loses nothing, and else the text."""
    columns = {}
    for name, written in cells.items():
        typed = reading.table[name]
        if pd.api.types.infer_dtype(written) != "string":
            columns[name] = written
            continue
        is_missing = typed.isna() & (written.isna() | written.str.strip().isin(MISSING))
        if typed.dtype.kind == "M":  # only a text file has no better way to hold a date
            is_plain = reading.row_word == "line" and written[~is_missing].str.fullmatch(_ISO).all()
        else:
            is_plain = typed.dtype.kind in "iufb" and not written.str.match(_CODE).any()
        is_exact = is_plain and typed.isna().equals(is_missing)
        columns[name] = typed if is_exact else written.mask(is_missing)
    return pd.DataFrame(columns)


def _as_arff(table: pd.DataFrame, reading: Reading) -> str:
    def quote(text: object) -> str:
        escaped = str(text).translate(_ARFF_ESCAPES)
        return f"'{escaped}'"

    lines, columns, omitted = ["@relation selected"], [], []
    for name, column in table.items():
        typed, zero = reading.table[name], None
        if name in reading.genotypes:
            kind, cells = "{0,1,2}", typed.map("{:.0f}".format).mask(typed.isna())
        elif column.dtype.kind in "iuf":
            kind, cells, zero = "numeric", column.map(str, na_action="ignore"), "0.0"
        elif typed.dtype.kind == "M" and typed.isna().equals(column.isna()):
            kind = "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\""
            cells = typed.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str[:-3]
        else:
            labels = typed.cat.categories if typed.dtype == "category" else column.dropna().unique()
            kind = "{" + ",".join(map(quote, labels)) + "}"
            cells = column.astype(object).map(quote, na_action="ignore")
            zero = next(map(quote, labels), None)
        lines.append(f"@attribute {quote(name)} {kind}")
        columns.append(cells.astype(object).fillna("?"))
        omitted.append(zero)

    def as_row(cells: tuple[str, ...]) -> str:
        if not reading.is_sparse:
            return ",".join(cells)
        return "{" + ",".join(f"{i} {c}" for i, c in enumerate(cells) if c != omitted[i]) + "}"

    return "\n".join([*lines, "@data", *map(as_row, zip(*columns, strict=True))]) + "\n"


def _of_one_type(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    return column.map(str, na_action="ignore") if kind in ("mixed", "mixed-integer") else column


def _write_excel(table: pd.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    if any(size > most for size, most in zip(table.shape, _LARGEST_SHEET, strict=True)):
        raise ValueError("The table is too large for an Excel sheet. Write .csv or .parquet.")
    settings = {"in_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        forms = {
            kind: book.add_format({"num_format": form})
            for kind, form in (
                (datetime.datetime, "yyyy-mm-dd hh:mm:ss"),
                (datetime.date, "yyyy-mm-dd"),
                (datetime.time, "hh:mm:ss"),
                (datetime.timedelta, "[h]:mm:ss"),
            )
        }
        for place, (name, column) in enumerate(table.items()):
            sheet.write_string(0, place, name)
            for row, (cell, is_missing) in enumerate(
                zip(column, column.isna(), strict=True), start=1
            ):
                if not is_missing:
                    _write_cell(sheet, (row, place), cell, forms)
        sheet.autofit()


def _write_cell(sheet: Any, place: tuple[int, int], cell: Any, forms: dict[Any, Any]) -> None:
    if form := next((forms[kind] for kind in forms if isinstance(cell, kind)), None):
        sheet.write_datetime(*place, cell, form)
    elif pd.api.types.is_bool(cell):
        sheet.write_boolean(*place, bool(cell))
    elif pd.api.types.is_float(cell) or (
        pd.api.types.is_integer(cell) and abs(cell) < _EXACT_IN_A_FLOAT
    ):
        sheet.write_number(*place, cell)
    elif len(text := str(cell)) <= _LONGEST_CELL:
        sheet.write_string(*place, text)  # never a formula or a link
    else:
        raise ValueError(f"{quoted(text)} is too long for an Excel cell. Write .csv or .parquet.")
