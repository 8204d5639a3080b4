"""Past a limit, every reader refuses, and reads little more than the limit to find that out."""

import gzip
import io
import json
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import ROOT
from unitgloss.common import UserError, limits
from unitgloss.common.limits import DEEPEST_NESTING, LONGEST_LINE
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files import documents
from unitgloss.text.files.columns import Columns
from unitgloss.text.files.lines import read_names
from unitgloss.text.parallel_corpus import read_sentences
from unitgloss.text.tokenizers.loader import read_tokenizer
from unitgloss.text.vectors import read_vectors


def texts_of(path, format=None):
    return [row.text for row in read_corpus(path, Columns(), format)]


READERS = [texts_of, read_sentences, read_names, read_tokenizer, lambda p: read_vectors(p, {"a"})]


class Endless(io.RawIOBase):
    def __init__(self, start, repeated):
        self.left, self.repeated, self.given = start, repeated * 4096, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        data = self.left or self.repeated
        count = min(len(buffer), len(data))
        buffer[:count], self.left, self.given = data[:count], data[count:], self.given + count
        return count


@pytest.fixture
def endless_input(monkeypatch):
    def give(start, repeated):
        stream = Endless(start, repeated)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(stream)))
        return stream

    return give


@pytest.mark.parametrize("read", READERS)
def test_an_endless_line(read, endless_input):
    stream = endless_input(b"a 1 2\n", b"word ")
    with pytest.raises(UserError, match="line 2: over 10,000,000 characters"):
        read(Path("-"))
    assert stream.given < 1.1 * LONGEST_LINE


def test_a_quotation_that_never_ends(endless_input):
    stream = endless_input(b'text,label\nfine,1\n"open', b"word " * 50 + b"\n")
    with pytest.raises(UserError, match="line 3: a quotation mark is not closed"):
        texts_of("-")
    assert stream.given < 1.1 * LONGEST_LINE


def test_an_array_that_never_ends(endless_input, monkeypatch):
    monkeypatch.setattr(documents, "LONGEST_DOCUMENT", 100_000)
    endless_input(b"[", b'"a text",\n')
    with pytest.raises(UserError, match="Save it as JSON Lines"):
        texts_of("-")


def test_the_longest_line_is_read_and_json_may_be_longer(tmp_path):
    (tmp_path / "a.txt").write_text("a" * (LONGEST_LINE - 1) + "\nb")
    assert list(map(len, texts_of(tmp_path / "a.txt"))) == [LONGEST_LINE - 1, 1]
    texts = [letter * (LONGEST_LINE // 2) for letter in "abc"]
    (tmp_path / "a.json").write_text(json.dumps(texts), "utf-8-sig")
    assert texts_of(tmp_path / "a.json") == texts == documents.read_json(tmp_path / "a.json")


@pytest.mark.slow
@pytest.mark.parametrize("read", READERS)
def test_a_small_file_that_expands_to_a_gigabyte(read, tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"\n" * 2**20) * 1000)
    with pytest.raises(UserError, match="expands to over 300 times"):
        read(tmp_path / "bomb.gz")


@pytest.mark.slow
def test_a_workbook_or_parquet_file_that_expands_too_far(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 5_000_000)
    pq.write_table(
        pa.table({"text": [" " * 5_000_000]}), tmp_path / "a.parquet", compression="zstd"
    )
    for name in ("a.xlsx", "a.parquet"):
        with pytest.raises(UserError, match="expands to over 300 times"):
            texts_of(tmp_path / name)


@pytest.mark.parametrize("depth", [DEEPEST_NESTING, DEEPEST_NESTING + 1, 100_000])
def test_nesting(depth, tmp_path):
    inner = "[" * (depth - 1) + "]" * (depth - 1)
    (file := tmp_path / "a.json").write_text(f'{{"text": "{"[" * 200}", "more": {inner}}}')
    if depth <= DEEPEST_NESTING:
        assert texts_of(file) == ["[" * 200]
        return
    for read in (texts_of, read_tokenizer):
        with pytest.raises(UserError, match="line 1: JSON that is nested over 100 deep"):
            read(file)


def test_each_limit_is_stated():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    assert all(f"{value:,}" in page for name, value in vars(limits).items() if name.isupper())
