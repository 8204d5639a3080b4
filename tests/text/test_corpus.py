"""Reading corpora as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import random
import sys
import unicodedata
from contextlib import suppress
from functools import partial

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_files import read, write
from unitgloss.common import UserError
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns
from unitgloss.text.normalisation import normalise

ROWS = [
    ("A café by the river, with “seats”.", "1"),
    ('She said "no"; he left at once.', "0"),
    ("NA", "1"),
    ("007", "0"),
    ("The last text of this file.", "1"),
]


def delimited(rows, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    texts, labels = zip(*ROWS, strict=True)
    pq.write_table(
        pa.table({"v": [[0.5]] * 5, "text": texts, "label": list(map(int, labels))}), out
    )
    return out.getvalue()


def workbook(*sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


CSV = delimited(ROWS)
SHEET = [("Text", "Label"), *((text, int(label)) for text, label in ROWS)]
OBJECTS = [{"text": text, "label": int(label)} for text, label in ROWS]
JSON_LINES = "\n".join(map(json.dumps, OBJECTS))
BROKEN_LINES = [(text.replace(" ", "\n", 1), label) for text, label in ROWS]
FILES = {
    "plain.csv": CSV,
    "UPPER.CSV": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "windows.csv": CSV.encode("cp1252"),
    "mac.csv": delimited(ROWS, lineterminator="\r"),
    "decomposed.csv": unicodedata.normalize("NFD", CSV),
    "semicolons.csv": delimited(ROWS, delimiter=";"),
    "tabs.csv": delimited(ROWS, delimiter="\t"),
    "header.csv": delimited(ROWS, header=(" Text ", "LABEL")),
    "unknown name.csv": delimited(ROWS, header=("utterance", "label")),
    "title.csv": "My corpus,\n\n" + CSV,
    "blank rows.csv": CSV + ",\n\n",
    "line breaks.csv": delimited(BROKEN_LINES),
    "class first.csv": delimited([row[::-1] for row in ROWS], header=None),
    "class title.csv": delimited([(y, "", text) for text, y in ROWS], header=None),
    "class below title.csv": "Export,,\n" + delimited([(y, "", t) for t, y in ROWS], header=None),
    "trailing comma.csv": delimited([(y, "", text, "") for text, y in ROWS], header=None),
    "pandas.csv": delimited(
        [(i, *row) for i, row in enumerate(ROWS)], header=("", "text", "label")
    ),
    "quoted.tsv": delimited(ROWS, delimiter="\t"),
    "line breaks.tsv": delimited(BROKEN_LINES, delimiter="\t"),
    "unquoted.tsv": "sentence\tlabel\n" + "".join(f"{text}\t{y}\n" for text, y in ROWS),
    "lines.jsonl": JSON_LINES + "\n\n",
    "array.json": json.dumps(OBJECTS, indent=2),
    "table.parquet": parquet(),
    "one line.json": json.dumps(OBJECTS),
    'it\'s [a] "b" *.csv': CSV,
    "two headers.csv": "Input,Answer\n" + CSV,
    "floats.csv": delimited([(text, float(label)) for text, label in ROWS]),
    "exponents.csv": delimited([(f"{label}.0e+00", text) for text, label in ROWS], header=None),
    "book.xlsx": workbook(SHEET),
    "notes and a title.xlsx": workbook([["Exported today"]], [["My corpus"], [], *SHEET]),
    "class first.xlsx": workbook([(label, None, text) for text, label in SHEET[1:]]),
    "no-suffix-csv": CSV,
    "no-suffix-jsonl": JSON_LINES,
    "no-suffix-parquet": parquet(),
}


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_rows(name, compressed, tmp_path):
    path = write(tmp_path / name, FILES[name])
    if compressed:
        path = write(tmp_path / f"{name}.gz", gzip.compress(path.read_bytes()))
    assert read(path) == ROWS


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl", "table.parquet", "book.xlsx"])
def test_standard_input(name, compress, tmp_path, monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, compress(write(tmp_path / name, FILES[name]).read_bytes()))
    os.close(writing)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert read("-") == ROWS


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", partial(pa.compress, codec="zstd", asbytes=True)),
    ],
)
def test_other_kinds_of_compression(suffix, compress, tmp_path):
    content = compress(CSV.encode())
    assert read(write(tmp_path / f"a.csv.{suffix}", content)) == ROWS
    with pytest.raises(UserError, match="damaged or cut-off"):
        read(write(tmp_path / f"a.csv.{suffix}", content[:-20]))


def test_a_workbook_says_which_sheet_is_read(tmp_path, capsys):
    assert read(write(tmp_path / "a.xlsx", workbook(SHEET[:3], SHEET, []))) == ROWS
    assert 'only the sheet "Sheet1". To use "Sheet", save it as CSV' in capsys.readouterr().err


@pytest.mark.parametrize("odd", [0, 1, 2])
def test_a_class_that_is_no_number_changes_no_column(odd, tmp_path):
    rows = [("n/a" if row == odd else "1e3", "A title", f"Its text {row}") for row in range(3)]
    found = read(write(tmp_path / "a.csv", delimited(rows, header=None)))
    assert found == [(f"A title Its text {i}", "n/a" if i == odd else "1000") for i in range(3)]


def test_labels_stay_text(tmp_path):
    labels = ["NA", "null", "007", "0", "1.5", "1.10", "1,000", "007.0", "1e999"]
    path = write(tmp_path / "a.csv", delimited([("null", label) for label in labels]))
    assert read(path) == [("null", label) for label in labels]


def test_a_stray_nul_does_not_make_a_file_binary(tmp_path):
    assert read(write(tmp_path / "a.csv", CSV.replace("007", "007\0")))[3] == ("007\0", "0")


@pytest.mark.parametrize("name", ["texts.txt", "train.en"])
def test_plain_text_is_one_text_a_line_whatever_its_commas_and_quotes(name, tmp_path):
    lines = ['"Yes, well," she said', "1,000 people came, and left", "{a set}, [a list]"]
    assert read(write(tmp_path / name, "\r\n".join(lines))) == [(line, None) for line in lines]


def test_stray_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    path = write(tmp_path / "a.tsv", '1\t"It begins here\n2\tand it goes on\n1\tand ends here"\n')
    assert [text for text, _ in read(path)] == [
        '"It begins here',
        "and it goes on",
        'and ends here"',
    ]


def test_headerless_class_title_text_is_recognised_and_reported(tmp_path, capsys):
    path = write(tmp_path / "a.csv", '"3","Review"," A body of text"\n"1","","No title here"\n')
    assert read(path) == [("Review A body of text", "3"), ("No title here", "1")]
    assert "text from column 2 + column 3, label from column 1" in capsys.readouterr().err
    assert read(path, text="3") == [("A body of text", "3"), ("No title here", "1")]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("".join(f"{i},neg,This is text {i}\n" for i in range(30)), ("This is text 0", None)),
        (
            "1,Title,Some words here\n" * 20 + "n/a,Odd,Some more words\n",
            ("Title Some words here", "1"),
        ),
        ("Great!,good\nIt was all wrong,bad\nIt went on too long,bad\n", ("Great!", "good")),
        (
            "comment,This is one\nquestion,Is this two\ncomment,This is three\n",
            ("This is one", "comment"),
        ),
        ("review_text\nIt was fine\n", ("It was fine", None)),
        (",0\n0,It was fine\n1,It was not\n", ("It was fine", None)),
        (f"text,{'a long question ' * 9}\nIt was fine,yes\n", ("It was fine", None)),
    ],
    ids=[
        "ids",
        "odd class",
        "short text",
        "label like a name",
        "one column",
        "pandas",
        "long name",
    ],
)
def test_headers_and_classes_are_told_from_texts(content, first, tmp_path):
    assert read(write(tmp_path / "a.csv", content))[0] == first


def test_a_first_row_with_no_class_is_not_a_title(tmp_path):
    path = write(tmp_path / "a.csv", ",One,It has no class\n" + "1,Two,It has a class\n" * 3)
    assert read(path)[0] == ("One It has no class", None)


def test_a_nested_parquet_column_is_not_passed_over_in_silence(tmp_path):
    pq.write_table(pa.table({"id": ["a"], "translation": [{"en": "Hi"}]}), tmp_path / "a.parquet")
    with pytest.raises(UserError, match='"id", "translation"'):
        read(tmp_path / "a.parquet")


def test_columns_by_name_or_number(tmp_path):
    path = write(tmp_path / "a.csv", "Head Line,review,comment,stars\nHi,Very good,Thanks,5\n")
    with pytest.raises(UserError, match=r'Cannot tell.*"review", "comment".*--text-column'):
        read(path)
    assert read(path, text=["head_line", 2], label="Stars") == [("Hi Very good", "5")]
    with pytest.raises(UserError, match='no column "0"'):
        read(path, text=0)


def test_a_folder_is_read_in_order_without_its_readme(tmp_path, capsys):
    (tmp_path / "b").mkdir()
    for name in ("c.txt", "b/z.txt", "a.txt", "README.txt", ".hidden", "run.duckdb"):
        write(tmp_path / name, name)
    assert [text for text, _ in read(tmp_path)] == ["a.txt", "b/z.txt", "c.txt"]
    assert "README.txt: left out" in capsys.readouterr().err


def test_a_list_of_strings_is_paths_or_texts(tmp_path):
    path = write(tmp_path / "a b.txt", "inside")
    assert read([str(path), str(path)]) == [("inside", None)] * 2
    assert read(["docs", "see a.csv"]) == [("docs", None), ("see a.csv", None)]
    with pytest.raises(UserError, match=r"no file or folder mistyped\.csv"):
        read(["mistyped.csv"])
    with pytest.raises(UserError, match="no file or folder mistyped"):
        read([str(path), "mistyped"])


def test_a_corpus_is_streamed():
    def endless():
        while True:
            yield "again"

    assert next(read_corpus(endless(), Columns())).text == "again"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\nfine,1\n"never closed,1\nfine,2\n', "line 3: a quotation mark"),
        ("a.csv", "label,text\n1,fine\n1,fine\n1,not, quoted\n", "line 4: 3 cells"),
        ("a.csv", "Well, this is it\nNo comma\nYes, that is so\n", "line 2: 1 cells"),
        ("a.tsv", "text\tlabel\n" + "fine\t1\n" * 250 + '"two\nlines"\t1\n', "line 252: a quoted"),
        ("a.csv", "label\nAlbum\nFilm\n", "Cannot tell which column"),
        ("a.jsonl", '{"text": "fine"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"text": ["a", "b"]}', "line 1: expected text"),
        ("a.txt.gz", gzip.compress(b"some text\n" * 100)[:-9], "cut-off gzip"),
        ("a.parquet", parquet()[:-9], "not a whole Parquet file"),
        ("a.xlsx", b"PK\x03\x04\0\0", "save it as CSV"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", "Save it as CSV"),
        ("a.txt", b"\x7fELF\0\0\0", "not a text file"),
        ("a.txt", random.Random(0).randbytes(300).replace(b"\0", b""), "not a text file"),
        ("a.txt", "Some text".encode("utf-16-le"), "save it as UTF-8"),
        ("a.pdf", b"%PDF-1.7\n", "not a text file"),
        ("a.csv", "id,label\n1,Album\n2,Film\n", "Cannot tell which column"),
        ("a.jsonl", '{"text": ' + "9" * 5000 + "}", "line 1: a number is too long"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / name, content))


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")) | st.text(
    'a é,;|"\\\t\r\n'
)
FORMS = {
    "commas.csv": delimited,
    "semicolons.csv": partial(delimited, delimiter=";"),
    "quoted.csv": partial(delimited, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "lines.jsonl": lambda rows: "".join(
        json.dumps({"text": text, "label": label}, ensure_ascii=False) + "\n"
        for text, label in rows
    ),
    "array.json": lambda rows: json.dumps([{"text": text, "label": label} for text, label in rows]),
}


@settings(max_examples=300)
@given(
    rows=st.lists(st.tuples(TEXTS, st.sampled_from(["0", "NA", "007"])), max_size=8),
    name=st.sampled_from(sorted(FORMS)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    compress=st.sampled_from([bytes, gzip.compress]),
)
def test_any_rows_survive_any_form(rows, name, encoding, compress, tmp_path_factory):
    path = write(
        tmp_path_factory.getbasetemp() / name, compress(FORMS[name](rows).encode(encoding))
    )
    found = [(row.text, row.label) for row in read_corpus(path, Columns())]
    assert found == [(" ".join(unicodedata.normalize("NFC", t).split()), y) for t, y in rows]


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(FILES)), st.integers(0, 10**6), st.integers(0, 40), st.binary(max_size=4)
)
def test_a_spoiled_file_is_read_or_refused_and_never_crashes(
    tmp_path_factory, name, at, cut, added
):
    path = write(tmp_path_factory.getbasetemp() / name, FILES[name])
    content = path.read_bytes()
    at %= len(content)
    with suppress(UserError):
        rows = read(write(path, content[:at] + added + content[at + cut :]))
        assert all(text.encode() and text == normalise(text) for text, _ in rows)


@pytest.mark.parametrize(("name", "rows"), [("ag_news", 7600), ("yelp_polarity", 2442)])
def test_real_class_title_text_files(name, rows, shared_data):
    path = shared_data / name / "test.csv.gz"
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        expected = [(normalise(" ".join(row[1:])), row[0]) for row in csv.reader(file)]
    assert len(expected) == rows
    assert read(path) == expected
