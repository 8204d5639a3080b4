"""CSV and TSV as people save them: any usual delimiter, with or without a header or a title."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...common import UserError
from ...common.limits import LONGEST_LINE
from ...common.progress import note
from .columns import Columns
from .headers import find_table
from .table import Record, Table, peek

DELIMITERS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}

# A line as a program that quotes writes it: any cell with a quotation mark is quoted as a whole.
_CELL = r'(?:"(?:[^"]|"")*+"|[^"\t]*+)'
_QUOTED_LINE = re.compile(rf"{_CELL}(?:\t{_CELL})*+[\r\n]*")


def read_delimited(lines: Iterable[str], name: str, columns: Columns, preferred: str) -> Table:
    csv.field_size_limit(LONGEST_LINE)  # the default is 131,072 characters
    sample, lines = peek(lines)
    delimiter = _find_delimiter(sample, preferred)
    if delimiter == "\t" and not _quotes_line_breaks(sample):
        width = _usual_width(sample)
        quoted = all(_unquoted(line, width) is not None for line in sample)
        return read_tab_separated(lines, name, columns, width if quoted else None)
    return find_table(DELIMITERS[delimiter], _csv_records(lines, delimiter, name), name, columns)


def read_tab_separated(
    lines: Iterable[str], name: str, columns: Columns, width: int | None = None
) -> Table:
    """A TSV with one record a line. Its cells may be quoted only if its `width` is given."""
    kind = "TSV" if width else "TSV with no quoting"
    return find_table(kind, _tab_records(lines, name, width), name, columns)


def _find_delimiter(sample: list[str], preferred: str) -> str:
    """The delimiter that gives most lines the same number of cells, if it gives several."""
    lines = [line for line in sample if line.strip()]

    def agreement(delimiter: str) -> float:
        rows = csv.reader(lines, delimiter=delimiter)
        unquoted = (line.split("\t") for line in lines if delimiter == "\t")
        return max(share(Counter(map(len, rows))), share(Counter(map(len, unquoted))))

    def share(widths: Counter[int]) -> float:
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
    # Two stray quotation marks also make a cell of several lines, but each of those has its tabs.
    tabs = {line.count("\t") for line in sample if line.strip()}
    if not broken or (len(tabs) == 1 and tabs != {0}):
        return False
    return len({len(row) for row in rows if row}) == 1 or not any("\t" in cell for cell in broken)


def _usual_width(sample: list[str]) -> int:
    """The commonest number of cells, by the lines that have no quotation mark if there are any."""
    lines = [line for line in sample if line.strip()]
    widths = Counter(line.count("\t") + 1 for line in lines if '"' not in line and "\t" in line)
    widths = widths or Counter(len(_unquoted(line, 0) or line.split("\t")) for line in lines)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _unquoted(line: str, width: int) -> list[str] | None:
    """A line's cells, if its quotation marks can be quoting, and lose none of the file's cells."""
    if not _QUOTED_LINE.fullmatch(line):
        return None
    cells = next(csv.reader([line], delimiter="\t"), [])
    return cells if '"' not in line or len(cells) >= min(width, line.count("\t") + 1) else None


def _tab_records(lines: Iterable[str], name: str, width: int | None) -> Iterator[Record]:
    """Quotation marks are text from the first line that shows them not to be quoting."""
    noted = False
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\r\n").split("\t")
        if width and '"' in line:
            if len(cells) < width and line.count('"') % 2:
                raise UserError(
                    f"{name}, line {number}: a quoted cell spans lines. Save the file as CSV."
                )
            if (unquoted := _unquoted(line, width)) is None:
                width = None
            elif not noted and '""' not in line:
                note(
                    f"{name}, line {number}: quotation marks around a cell are left out. "
                    "If they are part of the text, give --format unquoted-tsv."
                )
            cells, noted = unquoted or cells, True
        yield number, cells
