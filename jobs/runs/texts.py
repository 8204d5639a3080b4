"""The first stage: the corpus into `texts`."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from ...analysis.connection import VECTOR
from ...analysis.database import Database
from ...common import UserError
from ...common.progress import Progress, note
from ...glosses.split import split_keys
from ...serving.model import Layer, Model
from ...text.rows import Row
from ...text.tokenizers.tokens import lengths_of

CHUNK = 4096  # rows, at most
CHARACTERS_IN_A_CHUNK = 4_000_000  # a subword tokenizer takes about 50 bytes for each
MOST_UNKNOWN = 0.1  # of the tokens; more suggests another language, or the wrong tokenizer
MOST_ALIKE = 0.25  # of the texts. News, reviews and Wikipedia have up to 0.05
RUNS, RUN = 20, 100  # the sample in which that is measured: runs of neighbouring texts

Part = tuple[str, int]
"""The hash and the size of a corpus that a run began with, or that was appended to it."""


class CorpusStream:
    """A corpus in chunks, hashed as it is read. Where its files lie plays no part in the hash."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = iter(rows)
        self._digest = hashlib.sha256()
        self.size = 0  # of the rows read so far, those that are not empty

    def __iter__(self) -> Iterator[list[Row]]:
        while chunk := self._next_chunk():
            for row in chunk:
                if row.text:  # a normalised cell has no tab or line break
                    cells = row.text, row.label, row.key, row.target, row.split
                    self._digest.update(("\t".join(map(str, cells)) + "\n").encode())
                    self.size += 1
            yield chunk

    def _next_chunk(self) -> list[Row]:
        chunk, characters = [], 0
        for row in islice(self._rows, CHUNK):
            chunk.append(row)
            if (characters := characters + len(row.text)) > CHARACTERS_IN_A_CHUNK:
                break
        return chunk

    def hash(self) -> str:
        """Reads whatever is left of the corpus."""
        for _ in self:
            pass
        return self._digest.hexdigest()

    def consists_of(self, parts: Sequence[Part]) -> bool:
        """Whether it is these corpora, one after another. This reads it, in place of `hash`."""
        rows = (row for row in self._rows if row.text)
        same = all(CorpusStream(islice(rows, size)).hash() == digest for digest, size in parts)
        return same and next(rows, None) is None


def load_texts(database: Database, corpus: CorpusStream, model: Model) -> bool:
    """Add the corpus to the run's texts. Returns False if it is one of their parts, or all."""
    stored, parts = database.settings, _parts_of(database)
    database.execute("""
        CREATE TEMPORARY TABLE rows_read (
            number BIGINT, digest BLOB, text VARCHAR, label VARCHAR, key VARCHAR, target VARCHAR,
            split VARCHAR, source VARCHAR, line BIGINT, length INTEGER, seen INTEGER
        )
    """)
    sources = dict.fromkeys(json.loads(stored.get("corpus", "[]")))
    unknown = total = 0
    megabytes = int(stored.get("longest_texts_mb", 0))
    longest = np.empty(0, np.int64)
    with Progress("texts", "rows") as progress:
        for index, chunk in enumerate(corpus):
            columns = dict(zip(Row._fields, zip(*chunk, strict=True), strict=True))
            texts = columns["text"]
            tokens = model.tokenizer.encode(texts, model.max_length)
            added = {
                "number": index * CHUNK + np.arange(len(chunk)),
                "digest": [hashlib.sha256(text.encode()).digest() for text in texts],
                "length": tokens.lengths,
                "seen": tokens.seen,
            }
            longest = np.sort(np.append(longest, lengths_of([*map(str.encode, texts)])))[-VECTOR:]
            if (now := longest.sum() // 10**6) > megabytes:
                database.record({"longest_texts_mb": (megabytes := now)})
                database.limit_memory()
            database.append("rows_read", pa.table({**columns, **added}))
            sources |= dict.fromkeys(columns["source"])
            unknown += int(np.count_nonzero(tokens.ids == model.tokenizer.unknown))
            total += len(tokens.ids)
            progress.advance(len(chunk))
        if is_new := corpus.hash() not in dict(parts) and not _read_all(database, corpus, parts):
            if not total:
                raise UserError(
                    "The corpus has no text that the model can read. Is --text-column right?"
                )
            database.run_script("texts")
        database.execute("DROP TABLE rows_read")
    if not is_new:
        return False
    database.record(
        {
            "corpus": json.dumps(list(sources), ensure_ascii=False),
            "mean_length": database.value("SELECT round(avg(length))::INTEGER FROM texts"),
        }
    )
    if parts:
        database.record({"corpus_parts": json.dumps([*parts, (corpus.hash(), corpus.size)])})
    skipped = database.query("SELECT reason, count(*) AS n FROM skipped GROUP BY 1 ORDER BY 1")
    if reasons := [f"{row['n']:,} {row['reason']}" for row in skipped.to_pylist()]:
        note(f"Rows left out, and listed in the table `skipped`: {', '.join(reasons)}.")
    if unknown > MOST_UNKNOWN * total:
        note(
            f"Warning: the model does not know {unknown / total:.0%} of the corpus's tokens. "
            "Was it exported with the right tokenizer, and does it need --preprocess?"
        )
    if cut := database.value("SELECT count(*) FROM texts WHERE truncated"):
        note(f"Texts cut at the model's limit of {model.max_length:,} tokens: {cut:,}.")
    _warn_of_near_duplicates(database)
    return True


def _read_all(database: Database, corpus: CorpusStream, parts: Sequence[Part]) -> bool:
    """Whether the rows just read are all the run's parts, one after another."""
    if not parts or corpus.size != sum(size for _, size in parts):
        return False
    read = f"SELECT {', '.join(Row._fields)} FROM rows_read ORDER BY number"
    with database.stream(read, rows=CHUNK) as batches:
        rows = (Row(**row) for batch in batches for row in batch.to_pylist())
        return CorpusStream(rows).consists_of(parts)


def _warn_of_near_duplicates(database: Database) -> None:
    """Count the texts of a sample that have the same MinHash as an earlier one."""
    step = math.ceil(database.value("SELECT count(*) FROM texts") / (RUNS * RUN))
    sample = "SELECT left(text, 1000) AS start FROM texts WHERE text_id // ? % ? = 0"
    keys = split_keys(database.query(sample, RUN, step)["start"].to_pylist(), seed=0)
    if (share := 1 - len(np.unique(keys)) / len(keys)) > MOST_ALIKE:
        note(
            f"Warning: about {share:.0%} of the texts are near-duplicates of others. They may fill "
            "a unit's top texts. If they share a template, remove it with --preprocess."
        )


def _parts_of(database: Database) -> list[Part]:
    """A run lists them only once it has two."""
    stored = database.settings
    if "corpus_parts" in stored:
        return [(digest, size) for digest, size in json.loads(stored["corpus_parts"])]
    rows = "SELECT count(*) + (SELECT count(*) FROM skipped WHERE reason <> 'empty') FROM texts"
    return [(stored["corpus_hash"], database.value(rows))] if "corpus_hash" in stored else []


def layers_table(layers: Sequence[Layer]) -> pa.Table:
    rows = [
        {"layer": x.name, "depth": depth, "units": len(x.analysed)}
        for depth, x in enumerate(layers)
    ]
    return pa.Table.from_pylist(rows)
