"""CSV and TSV as people save them: any usual delimiter, with or without a header or a title."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ...common import UserError
from ...common.limits import LONGEST_LINE
from ...common.progress import note
from .columns import Columns, is_header, is_numeric, names_text
from .table import Record, Table, filled, peek

DELIMITERS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}


def read_delimited(lines: Iterable[str], name: str, columns: Columns, preferred: str) -> Table:
    csv.field_size_limit(LONGEST_LINE)  # its own is 131,072 characters
    sample, lines = peek(lines)
    delimiter = _find_delimiter(sample, preferred)
    by_line = delimiter == "\t" and not _quotes_line_breaks(sample)
    records = _tab_records(lines, name) if by_line else _csv_records(lines, delimiter, name)
    return find_table(DELIMITERS[delimiter], records, name, columns)


def find_table(kind: str, records: Iterable[Record], name: str, columns: Columns) -> Table:
    """The table in a sheet's rows: below any title, and with its header if it has one."""
    head, records = peek(records)
    rows = [cells for _, cells in head]
    header = _find_header(rows, columns)
    start = _find_first_class(rows) if header is None else header
    if any(map(filled, rows[:start])):
        note(f"{name}: the table starts on line {head[start][0]}. What is above it is left out.")
    if header is None:
        return Table(kind, None, islice(records, start, None))
    return Table(kind, rows[header], islice(records, header + 1, None))


def _find_delimiter(sample: list[str], preferred: str) -> str:
    """The delimiter that gives most lines the same number of cells, if it gives several."""
    lines = [line for line in sample if line.strip()]

    def agreement(delimiter: str) -> float:
        widths = Counter(map(len, csv.reader(lines, delimiter=delimiter)))
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        # Commas inside a column of prose vary from line to line. True delimiters do not.
        return count / widths.total() if width > 1 and count > widths.total() / 2 else 0

    # Tabs and bars are rare in prose, so they win a tie against commas and semicolons.
    order = "\t" if preferred == "\t" else "\t|,;"
    best = max([*order, *DELIMITERS], key=agreement)
    return best if agreement(best) else preferred


def _find_header(rows: list[list[str]], columns: Columns) -> int | None:
    """The header's index. It is the first row, or the first wide one below a title."""
    counts = [len(filled(row)) for row in rows]
    for least in (2, 1):
        index = next((index for index, count in enumerate(counts) if count >= least), None)
        if index is not None and index < 10 and is_header(rows[index], rows[index + 1 :], columns):
            upper, *below = rows[index:]  # it may only group the columns that the next row names
            grouping = below and not names_text(upper) and names_text(below[0])
            return index + bool(grouping and is_header(below[0], below[1:], columns))
    return None


def _find_first_class(rows: list[list[str]]) -> int:
    """Where the rows of a headerless class,title,text file start, if a title stands above them."""
    for index, row in enumerate(rows[:10]):
        if len(filled(row)) > 1 and is_numeric(row[:1]):
            below = is_numeric(filled(cell for other in rows[index:] for cell in other[:1]))
            above = [other for other in rows[:index] if filled(other)]
            titles = all(other[0].strip() and len(filled(other)) < len(row) for other in above)
            return index if below and above and titles else 0
    return 0


def _csv_records(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: a quotation mark is not closed or not doubled ({error}). "
            "Mend it, or give --format text if each line is one text."
        ) from error


def _quotes_line_breaks(sample: list[str]) -> bool:
    """Whether a TSV has quoted cells of several lines, as spreadsheets write them."""
    rows = []
    try:
        for row in csv.reader(sample, delimiter="\t", strict=True):
            rows.append(row)
    except csv.Error as error:
        if "end of data" not in str(error):  # the sample may end inside a cell
            return False
    broken = [cell for row in rows for cell in row if "\n" in cell or "\r" in cell]
    # Two stray quotation marks also make a cell of several lines, but it swallows their tabs.
    return bool(broken) and not any("\t" in cell for cell in broken)


def _tab_records(lines: Iterable[str], name: str) -> Iterator[Record]:
    """One record a line. Most TSVs have no quoting, so quotation marks that fit none are text."""
    width = 0
    for number, line in enumerate(lines, 1):
        try:
            cells = next(csv.reader([line], delimiter="\t", strict=True), [])
        except csv.Error:
            cells = line.rstrip("\r\n").split("\t")
        if len(cells) < width and line.count('"') % 2:
            raise UserError(
                f"{name}, line {number}: a quoted cell spans lines. Save the file as CSV."
            )
        width = max(width, len(cells))
        yield number, cells
