"""A translator's corpus: source sentences, each with its reference translation."""

import os
from collections.abc import Iterator

from ..common import UserError
from ..common.files import PathLike
from .corpus import Corpus, Row
from .files.decoding import normalise
from .parallel import read_parallel


def rows_with_targets(corpus: Corpus, targets: PathLike) -> Iterator[Row]:
    files = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus)
    if len(files) != 1:
        raise UserError("With --targets, the corpus is one file with a sentence on each line.")
    for line, (text, target) in enumerate(read_parallel(files[0], targets), 1):
        yield Row(text, None, None, normalise(str(files[0])), line, target or None)
