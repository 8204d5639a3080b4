"""Classes that are not in the texts' own file: in a file beside it, or in its folder's name."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from ..common import UserError
from ..common.limits import LONGEST_LINE
from ..common.progress import note
from .files.formats import format_by_name
from .files.lines import read_blocks, read_lines
from .files.paths import note_not_corpus
from .normalisation import normalise
from .rows import Row, class_of

_TEXTS = re.compile(r"(?<![a-z])(texts?|sentences?|tweets)(?![a-z])", re.I)
_CLASSES = re.compile(r"(?<![a-z])labels?(?![a-z])", re.I)


def may_be_plain(path: Path) -> bool:
    return format_by_name(path) in (None, "text")


def pair_class_files(files: list[Path]) -> list[tuple[Path, Path | None]]:
    """Each file of texts, with its file of classes: val_labels.txt for val_text.txt."""

    def by_rest_of_name(word: re.Pattern[str]) -> dict[tuple[Path, str], Path]:
        found = (path for path in files if may_be_plain(path) and word.search(path.name))
        return {(path.parent, word.sub("*", path.name)): path for path in found}

    texts, classes = by_rest_of_name(_TEXTS), by_rest_of_name(_CLASSES)
    pairs = {path: classes[key] for key, path in texts.items() if key in classes}
    taken, folders, found = set(pairs.values()), {path.parent for path in pairs}, []
    for path in files:
        if path.parent in folders and path.name.lower().startswith("mapping."):
            note_not_corpus(path)
        elif path not in taken:
            found.append((path, pairs.get(path)))
    for path in classes.values():
        if path not in taken and len(files) > 1:
            note(
                f"Warning: {path} is read as texts. If it holds the classes of another file, "
                "give that file as the corpus, and this one as --label-file."
            )
    return found


def with_classes(rows: Iterable[Row], path: Path, encoding: str | None) -> Iterator[Row]:
    """Give each row the class on the next line of a file. Blank ones at the end need no partner."""
    for count, (row, line) in enumerate(zip_longest(rows, read_lines(path, encoding))):
        if row is not None and (line is not None or not row.text):
            yield row._replace(label=class_of(line or ""))
        elif row is not None or line.strip():
            more = "more lines than there are texts" if row is None else "fewer lines than texts"
            raise UserError(
                f"{path} has {more}: only {count:,} have a partner. A file of classes needs one "
                "for each text, and no header. To do without it, name only the file of texts."
            )


def read_documents(files: list[Path], encoding: str | None) -> Iterator[Row]:
    """Each file as one text. If they are in several folders, a text's folder is its class."""
    folders = {path.parent for path in files}
    above = {parent for folder in folders for parent in folder.parents if parent != folder}
    has_classes = len(folders - above) > 1
    note(f"Each file is one text, {'of its folder’s class' if has_classes else 'with no class'}.")
    for path in files:
        if has_classes and path.parent in above:
            note(f"{path}: left out, as it lies beside the classes' folders.")
            continue
        text = ""
        for block in read_blocks(path, encoding):
            if len(text := text + block) > LONGEST_LINE:
                raise UserError(f"{path} has over {LONGEST_LINE:,} characters. Split it up.")
        label = class_of(path.parent.name) if has_classes else None
        yield Row(text, label, None, normalise(str(path)), 1)
