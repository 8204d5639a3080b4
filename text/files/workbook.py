"""Excel workbooks, as rows of text."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from typing import IO, Any

from ...common import UserError
from ...common.progress import note
from .compression import check_expansion
from .table import Record, filled, peek


def workbook_records(file: IO[bytes], name: str) -> Iterator[Record]:
    """The rows of the first long sheet, or else of the longest. Formulas give their results."""
    try:
        sheets, sizes = {}, {}
        for sheet in _open(file, name).worksheets:
            head, sheets[sheet.title] = peek(_records(sheet))
            if sheet.sheet_state == "visible" and (size := sum(bool(filled(r)) for _, r in head)):
                sizes[sheet.title] = size
        if not sizes:
            return
        chosen = max(sizes, key=sizes.__getitem__)
        if others := " or ".join(f'"{title}"' for title in sizes if title != chosen):
            note(f'{name}: reading only the sheet "{chosen}". To use {others}, save it as CSV.')
        yield from sheets[chosen]
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part raises
        raise UserError(
            f"{name} is a zip archive, or a damaged or unusual workbook. "
            "Unpack it, or save it as CSV."
        ) from error


def _open(file: IO[bytes], name: str) -> Any:
    import openpyxl  # slow to import, and seldom needed

    parts = zipfile.ZipFile(file).infolist()
    packed, unpacked = sum(p.compress_size for p in parts), sum(p.file_size for p in parts)
    check_expansion(packed, unpacked, name)
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs record wrong ones, which would hide rows
    head, rows = peek(sheet.iter_rows(values_only=True))
    width = max((i for row in head for i, cell in enumerate(row, 1) if cell is not None), default=0)
    for number, row in enumerate(rows, 1):
        cells = [*map(_text, row), *[""] * (width - len(row))]
        yield number, cells if filled(cells[width:]) else cells[:width]


def _text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value).replace("_x000D_", "\r")  # as Excel writes it
