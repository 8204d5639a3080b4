"""Excel workbooks, as rows of text."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from typing import IO, Any

from ..common import UserError
from ..common.progress import note
from .compression import check_expansion
from .table import Record, filled, peek

MAGIC = b"PK\x03\x04"


def workbook_records(file: IO[bytes], name: str) -> Iterator[Record]:
    """The rows of the first visible sheet that has any. A formula gives its saved result."""
    try:
        book = _open(file, name)
        sheets = {
            sheet.title: records
            for sheet in book.worksheets
            for head, records in [peek(_records(sheet))]
            if sheet.sheet_state == "visible" and any(filled(cells) for _, cells in head)
        }
        if len(sheets) > 1:
            first, *others = (f'"{title}"' for title in sheets)
            note(f"{name}: reading the sheet {first}. Save {' or '.join(others)} as CSV to use it.")
        yield from next(iter(sheets.values()), ())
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
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else unescape(str(value))  # Excel writes "\r" as _x000D_
