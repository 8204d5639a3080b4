"""CSV and TSV as people save them: any usual delimiter, with or without a header or a title."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator

from ...common import UserError
from ...common.limits import LONGEST_LINE
from .columns import Columns
from .headers import find_table
from .table import Record, Table, peek

DELIMITERS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}


def read_delimited(lines: Iterable[str], name: str, columns: Columns, preferred: str) -> Table:
    csv.field_size_limit(LONGEST_LINE)  # the default is 131,072 characters
    sample, lines = peek(lines)
    delimiter = _find_delimiter(sample, preferred)
    by_line = delimiter == "\t" and not _quotes_line_breaks(sample)
    records = _tab_records(lines, name) if by_line else _csv_records(lines, delimiter, name)
    return find_table(DELIMITERS[delimiter], records, name, columns)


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
            "Fix it, or give --format text if each line is one text."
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
    """Read a TSV with one record a line. Quotation marks that are not valid quoting stay text."""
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
