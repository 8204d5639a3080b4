"""A Universal Dependencies treebank as a table: a row for each sentence, with lists as cells."""

from collections.abc import Iterable
from itertools import groupby

from ...common import UserError
from .table import Table

FIELDS = {"words": 1, "lemma": 2, "upos": 3, "xpos": 4, "deprel": 7}
FEATURES, WIDTH = 5, 10


def read_conllu(lines: Iterable[str], name: str) -> Table:
    """Read a CoNLL-U file. Each morphological feature, such as Number, also becomes a column."""
    sentences: list[tuple[int, list[dict[str, str]]]] = []
    for filled, block in groupby(enumerate(lines, 1), lambda each: bool(each[1].strip())):
        rows = [(number, line) for number, line in block if filled and not line.startswith("#")]
        words = [word for number, line in rows if (word := _word(line, f"{name}, line {number}"))]
        if words:
            sentences.append((rows[0][0], words))
    features = {key for _, words in sentences for word in words for key in word} - set(FIELDS)
    names = [*FIELDS, *sorted(features)]
    records = (
        (line, [[word.get(key, "") for word in words] for key in names])
        for line, words in sentences
    )
    return Table("CoNLL-U", names, records)


def _word(line: str, where: str) -> dict[str, str] | None:
    cells = line.strip().split("\t")
    if len(cells) != WIDTH:
        raise UserError(f"{where}: {len(cells)} cells between tabs, where CoNLL-U has {WIDTH}.")
    if not cells[0].isdecimal():  # a range such as 1-2, whose words follow, or an empty node
        return None
    features = dict(each.split("=", 1) for each in cells[FEATURES].split("|") if "=" in each)
    return features | {key: cells[index] for key, index in FIELDS.items()}
