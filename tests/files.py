"""Files in memory, for the tests of the readers."""

import io

import openpyxl

from nearhit import read_table


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), **options)


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def workbook(change=None, **sheets):
    """`change` gets the last sheet before it is saved."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
