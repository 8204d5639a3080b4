"""A Universal Dependencies treebank as a table, with a row for each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from ...common import UserError
from .columns import Columns
from .objects import object_table
from .table import Table

FIELDS = {"words": 1, "lemma": 2, "upos": 3, "xpos": 4, "deprel": 7}
FORM, FEATURES, MISC, WIDTH = 1, 5, 9, 10
WORD_LINE = re.compile(r"\d+([-.]\d+)?(\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}$")
_COMMENT = re.compile(r"#\s*(\w[\w ]*?)\s*=(.*)")

Sentence = tuple[int, dict[str, str], list[list[str]]]  # its first word's line, comments and rows


def read_conllu(lines: Iterable[str], name: str, columns: Columns) -> Table:
    """The columns are "text" and the sentences' other comments, such as sent_id.

    With `columns.lists`, they are the words' fields and morphological features, such as Number.
    """
    sentences = _sentences(lines, name)
    if not columns.lists:
        texts = ((line, {"text": _written(rows)} | comments) for line, comments, rows in sentences)
        return object_table("CoNLL-U", texts, name, columns)
    # A range such as 1-2 is followed by its words, and 1.1 is an empty node.
    tagged = [(line, [_word(x) for x in rows if x[0].isdecimal()]) for line, _, rows in sentences]
    features = {key for _, words in tagged for word in words for key in word} - set(FIELDS)
    names = [*FIELDS, *sorted(features)]
    records = (
        (line, [[word.get(key, "") for word in words] for key in names]) for line, words in tagged
    )
    return Table("CoNLL-U", names, records)


def _sentences(lines: Iterable[str], name: str) -> Iterator[Sentence]:
    for filled, block in groupby(enumerate(lines, 1), lambda each: bool(each[1].strip())):
        comments, rows = {}, {}
        for number, line in block:
            if comment := _COMMENT.match(line):
                comments[comment[1]] = comment[2].strip()
            elif filled and not line.startswith("#"):
                rows[number] = cells = line.strip().split("\t")
                if len(cells) != WIDTH:
                    raise UserError(
                        f"{name}, line {number}: {len(cells)} cells between tabs, "
                        f"where CoNLL-U has {WIDTH}."
                    )
        if rows:
            yield min(rows), comments, list(rows.values())


def _written(rows: list[list[str]]) -> str:
    """The sentence as it was written. A range such as 1-2 stands for its words."""
    parts, last = [], None
    for cells in rows:
        if last:
            last = None if cells[0] == last else last
        elif "." not in cells[0]:
            last = cells[0].partition("-")[2]
            parts += [cells[FORM], "" if "SpaceAfter=No" in cells[MISC] else " "]
    return "".join(parts)


def _word(cells: list[str]) -> dict[str, str]:
    features = dict(each.split("=", 1) for each in cells[FEATURES].split("|") if "=" in each)
    return features | {key: cells[index] for key, index in FIELDS.items()}
