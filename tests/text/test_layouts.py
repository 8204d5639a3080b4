"""Corpora in the layouts in which they are published."""

import csv
import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_files import read, write
from support import query
from unitgloss.common import UserError
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns
from unitgloss.text.files.formats import open_table
from unitgloss.text.suites import read_suites

ROWS = [
    ("The ferry was early and the crew were kind", "good"),
    ("Cold soup and a very long wait", "bad"),
    ("A fine view of the old harbour", "good"),
    ("The lift broke twice in one week", "bad"),
]
TEXTS = [text for text, _ in ROWS]
DIGITS = [(text, str(int(label == "good"))) for text, label in ROWS]
UNCLASSED = [(text, None) for text in TEXTS]
REPLY = "Thank you for telling us"


def lines(template, header=""):
    """A layout with a line for each row. {0} is the text, {1} the class and {2} its number."""
    return lambda rows: (
        header
        + "".join(template.format(*row, number) + "\n" for number, row in enumerate(rows, 70))
    )


def objects(shape):
    return lambda rows: "".join(json.dumps(shape(*row)) + "\n" for row in rows)


def records(rows):
    return [{"text": text, "label": label} for text, label in rows]


def frame(orient):
    return lambda rows: pd.DataFrame(records(rows)).to_json(orient=orient)


def binary(save, shape=records):
    def content(rows):
        save(pa.Table.from_pylist(shape(rows)), out := io.BytesIO())
        return out.getvalue()

    return content


def write_stream(table, out):
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table, 3)


def saved_dataset(rows):
    name = "data-00000-of-00001.arrow"
    state = json.dumps({"_data_files": [{"filename": name}]}, indent=2)
    return {name: binary(write_stream)(rows), "state.json": state, "dataset_info.json": "{}"}


def nested(rows):
    return [{"id": number, "row": row} for number, row in enumerate(records(rows))]


def quoted_tsv(**dialect):
    def content(rows):
        csv.writer(out := io.StringIO(), "excel-tab", **dialect).writerows(
            [("text", "label"), *rows]
        )
        return out.getvalue()

    return content


def conllu(comments):
    def sentence(text, label):
        words = enumerate(text.split(), 1)
        rows = "".join(f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\n" for n, word in words)
        return f"{comments.format(text, label)}{rows}\n"

    return lambda rows: "".join(sentence(*row) for row in rows)


def beside(texts, classes, **others):
    return lambda rows: {texts: lines("{0}")(rows), classes: lines("{1}")(rows), **others}


def chat(text, speaker="role", words="content"):
    return [{speaker: "user", words: text}, {speaker: "assistant", words: REPLY}]


# Each is a file's name, what writes it, and the options that it needs.
LAYOUTS = {
    "label_tab_text.txt": (lines("{1}\t{0}"), {}),
    "header_tsv.txt": (lines("{0}\t{1}", "sentence\tlabel\n"), {}),
    "class last.txt": (lines("{0}\t{1}"), {}),
    "class last.tsv": (lines("{0}\t{1}"), {}),
    "Collection": (lines("{1}\t{0}"), {}),
    "commas.txt": (lambda rows: pd.DataFrame(records(rows)).to_csv(index=False), {}),
    "pairs_header.txt": (
        lines("{1}\t{2}\t{0}", "Quality\t#1 ID\t#1 String\n"),
        {"text": 3, "label": 1},
    ),
    "named.train": (lines("{2}\t{0}\t{1}", "#\t#2 String\tQuality\n"), {"label": "quality"}),
    "unquoted.tsv": (lines("{0}\t{1}", "text\tlabel\n"), {"format": "unquoted-tsv"}),
    "quoted.tsv": (quoted_tsv(), {}),
    "all quoted.txt": (quoted_tsv(quoting=csv.QUOTE_ALL), {}),
    "fasttext.train": (lines("__label__{1} {0}"), {}),
    "fasttext.txt": (lines("__label__{1}\t{0}"), {}),
    "fasttext last": (lines("{0} __label__{1}"), {}),
    "digit_space_text.txt": (lines("{1} {0}"), {"format": "class-first"}),
    "aligned.label": (lines(" {1:6} {0}"), {"format": "class-first"}),
    "classed.conllu": (conllu("# sent_id = 1\n# text = {}\n# label = {}\n"), {}),
    "treebank.txt": (conllu("# label = {1}\n"), {}),
    "side_by_side": (beside("val_text.txt", "val_labels.txt", **{"mapping.txt": "0\tbad\n"}), {}),
    "by suffix": (beside("train.text", "train.label"), {}),
    "by name": (beside("sentences.txt", "labels.txt"), {}),
    "saved_dataset": (saved_dataset, {}),
    "saved splits": (lambda rows: {"dataset_dict.json": "{}", "train": saved_dataset(rows)}, {}),
    "file.feather": (binary(pa.feather.write_feather), {}),
    "stream": (binary(write_stream), {}),
    "splits.json": (lambda rows: json.dumps({"train": rows, "val": []}, indent=1), {}),
    "two splits.json": (
        lambda rows: json.dumps({"train": records(rows[:1]), "test": records(rows[1:])}),
        {},
    ),
    "around.json": (
        lambda rows: json.dumps({"description": "Notes", "data": records(rows)}, indent=1),
        {},
    ),
    "lists.jsonl": (objects(lambda text, label: [label, text]), {}),
    "columns.json": (lambda rows: json.dumps(pd.DataFrame(records(rows)).to_dict("list")), {}),
    "test column.json": (lambda rows: pd.DataFrame(records(rows)).assign(test=1).to_json(), {}),
    "pandas_default.json": (frame("columns"), {}),
    **{f"pandas {each}.json": (frame(each), {}) for each in ("index", "split", "table", "values")},
    "nested.jsonl": (objects(lambda text, label: {"row": {"text": text, "label": label}}), {}),
    "nested.parquet": (binary(pq.write_table, nested), {}),
    "dots.jsonl": (
        objects(lambda text, label: {"text": "?", "a": {"b": [{"c": text}]}, "m": {"y": label}}),
        {"text": "a.b.0.c", "label": "m.y"},
    ),
    "unused field.jsonl": (
        objects(lambda text, label: {"headline": text, "label": label, "m": {"comment": "x"}}),
        {},
    ),
    "unused columns.parquet": (
        binary(
            pq.write_table,
            lambda rows: [{"q": x, "label": y, "w": x.split(), "m": {"text": x}} for x, y in rows],
        ),
        {},
    ),
    "dots.parquet": (binary(pq.write_table, nested), {"text": "ROW.text", "label": "row.label"}),
    "arrow as parquet": (binary(write_stream), {"format": "parquet"}),
    "one message.jsonl": (
        objects(lambda text, label: {"messages": chat(text)[:1], "label": label}),
        {},
    ),
}


@pytest.mark.parametrize("rows", [ROWS, DIGITS], ids=["words", "digits"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_each_text_with_its_class(name, rows, tmp_path, capsys):
    content, options = LAYOUTS[name]
    assert read(write(tmp_path / name, content(rows)), **options) == rows
    said = capsys.readouterr().err
    assert f'First text, of class "{rows[0][1]}": "{TEXTS[0]}"' in said
    assert "Warning" not in said


WORDS = st.text("ab\"'é猫,;|\\{[#", min_size=1, max_size=4)
PROSE = st.lists(WORDS, min_size=3, max_size=5).map(" ".join)
# A TSV whose quotation marks could all be quoting is ambiguous. This row shows that they are not.
STRAY = ('It was a 5" nail', "good")


@pytest.mark.parametrize("name", LAYOUTS)
@settings(max_examples=15)
@given(
    drawn=st.lists(st.tuples(PROSE, st.sampled_from(["good", "bad"])), min_size=1, max_size=6),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_random_texts_survive_each_layout(name, drawn, encoding, tmp_path_factory):
    content, options = LAYOUTS[name]
    written = content(rows := [*drawn, STRAY])
    saved = written.encode(encoding) if isinstance(written, str) else written
    assert read(write(tmp_path_factory.getbasetemp() / "any" / name, saved), **options) == rows


@settings(max_examples=300)
@given(
    st.sampled_from(list(LAYOUTS)), st.integers(0, 10**6), st.integers(0, 20), st.binary(max_size=3)
)
def test_a_spoiled_layout_is_read_or_refused(tmp_path_factory, name, at, cut, added):
    content, options = LAYOUTS[name]
    path = write(tmp_path_factory.getbasetemp() / "spoiled" / name, content(ROWS))
    file = path if path.is_file() else min(x for x in path.rglob("*") if x.is_file())
    whole = file.read_bytes()
    write(file, whole[: at % len(whole)] + added + whole[at % len(whole) + cut :])
    with suppress(UserError):
        assert all(text.encode() for text, _ in read(path, **options))


KEYS = st.sampled_from(["text", "label", "train", "data", "columns", "role", "content", "0", "a.b"])
VALUES = st.recursive(
    st.sampled_from([None, 1, "a", "three short words"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=300)
@given(VALUES)
def test_any_json_value_is_read_or_refused(tmp_path_factory, value):
    try:
        rows = read(write(tmp_path_factory.getbasetemp() / "any.json", json.dumps(value)))
    except UserError as error:
        assert "not valid JSON" not in str(error)
    else:
        assert not any(mark in text for text, _ in rows for mark in "[{")


@settings(max_examples=200)
@given(st.lists(st.tuples(*[st.text('a" ,', max_size=5)] * 2), max_size=5))
def test_no_quotation_mark_merges_or_loses_a_cell_of_a_tsv(tmp_path_factory, pairs):
    content = "text\treply\tlabel\n" + "".join(f"{a}\t{b}\tc\n" for a, b in pairs)
    path = write(tmp_path_factory.getbasetemp() / "marks.tsv", content)
    for column, written in enumerate(zip(*pairs, strict=True), 1):
        rows = list(read_corpus(path, Columns((column,))))
        assert [row.label for row in rows] == ["c"] * len(pairs)
        assert [row.text.count("a") for row in rows] == [cell.count("a") for cell in written]


@pytest.mark.parametrize("plain_rows", [1, 300])
@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('"We waited an hour\tand then we left"\tbad\n', ['"We waited an hour']),
        (
            '"Never again," she said\tno\tbad\n"Fine"\tno\tbad\n',
            ['"Never again," she said', '"Fine"'],
        ),
        ('"It began\tlate\tbad\nand ended"\tearly\tbad\n', ['"It began', 'and ended"']),
    ],
    ids=["across cells", "at the start", "across lines"],
)
def test_quotation_marks_are_text_in_a_tsv_with_no_quoting(rows, texts, plain_rows, tmp_path):
    plain = "The lift broke twice\tso it did\tgood\n"
    path = write(tmp_path / "a.tsv", "text\treply\tlabel\n" + plain * plain_rows + rows + plain)
    assert read(path)[plain_rows:-1] == [(text, "bad") for text in texts]


def test_what_a_table_may_have_lost_is_said(tmp_path, capsys):
    assert read(write(tmp_path / "a.tsv", 'text\tlabel\n"Fine"\t1\n')) == [("Fine", "1")]
    assert "line 2: quotation marks around a cell are left out" in capsys.readouterr().err
    read(write(tmp_path / "a.csv", 'text;reply;label\na;b;1\n"We waited;we left";0\n'))
    assert "line 3: 2 cells, where the file has 3 columns" in capsys.readouterr().err


def test_a_script_with_no_spaces_is_told_from_its_classes(tmp_path):
    rows = [("球队赢了", "体育"), ("比赛改期", "体育"), ("股价下跌", "财经"), ("油价上涨", "财经")]
    assert read(write(tmp_path / "a.txt", lines("{1}\t{0}")(rows))) == rows


def test_tabs_that_make_no_table_stay_plain_text_and_two_texts_a_line_are_asked_about(tmp_path):
    assert read(write(tmp_path / "a.txt", lines("\t{0}")(ROWS))) == UNCLASSED
    with pytest.raises(UserError, match="--text-column, or give --format text"):
        read(path := write(tmp_path / "a.txt", lines("{0}\t{0}")(ROWS)))
    assert read(path, format="text") == [(f"{text} {text}", None) for text in TEXTS]


def test_a_fasttext_line_may_have_several_classes_or_none(tmp_path):
    content = "__label__a __label__b Some words\n__label__a More words\nNo class\n"
    expected = [("Some words", "a b"), ("More words", "a"), ("No class", None)]
    assert read(write(tmp_path / "a.txt", content)) == expected


OWLS = """# sent_id = 1
# text = Owls don't sleep.
1 Owls owl NOUN _ _ 4 nsubj _ _
2-3 don't _ _ _ _ _ _ _ _
2 do do AUX _ _ 4 aux _ _
3 n't not PART _ _ 4 advmod _ _
4 sleep sleep VERB _ _ 0 root _ SpaceAfter=No
4.1 sleep sleep VERB _ _ _ _ 0:root _
5 . . PUNCT _ _ 4 punct _ _

1 Rain rain NOUN _ _ 2 nsubj _ _
2 fell fall VERB _ _ 0 root _ _
"""


@pytest.mark.parametrize("comments", [True, False])
@pytest.mark.parametrize("name", ["two.conllu", "two.conll", "two.txt"])
def test_a_treebank_gives_its_sentences_as_they_were_written(name, comments, tmp_path):
    rows = [x * comments if x[:1] == "#" else x.replace(" ", "\t") for x in OWLS.splitlines()]
    path = write(tmp_path / name, "\r\n".join(rows))
    assert read(path) == [("Owls don't sleep.", None), ("Rain fell", None)]


CHATS = {
    "chat.jsonl": objects(lambda text, _: {"messages": chat(text)}),
    "calls.jsonl": objects(lambda text, _: {"messages": [{"role": "tool"}, *chat(text)]}),
    "bare.jsonl": objects(lambda text, _: chat(text)),
    "parts.jsonl": objects(
        lambda text, _: {"messages": chat([{"type": "text", "text": text}, {"type": "image"}])}
    ),
    "shared.json": lambda rows: json.dumps(
        [{"id": "x", "conversations": chat(text, "from", "value")} for text, _ in rows]
    ),
    "chat.parquet": binary(pq.write_table, lambda rows: [{"turns": chat(x)} for x, _ in rows]),
}


@pytest.mark.parametrize("name", CHATS)
def test_a_conversation_is_one_text(name, tmp_path):
    found = read(write(tmp_path / name, CHATS[name](ROWS)))
    assert found == [(f"{text} {REPLY}", None) for text in TEXTS]


@pytest.mark.parametrize(
    "row",
    [
        {"headline": TEXTS[0], "tags": ["sea"]},
        {"body": TEXTS[0], "replies": [{"body": TEXTS[1]}]},
        {"text": TEXTS[0], "test": ["a", "b"]},
    ],
)
def test_a_json_file_may_be_one_row(row, tmp_path):
    assert read(write(tmp_path / "a.json", json.dumps(row))) == UNCLASSED[:1]


def test_an_empty_conversation_is_an_empty_row(tmp_path):
    content = CHATS["chat.jsonl"](ROWS[:1]) + '{"messages": []}\n'
    rows = read_corpus(write(tmp_path / "a.jsonl", content), Columns())
    assert [row.text for row in rows] == [f"{TEXTS[0]} {REPLY}", ""]


def test_a_nested_field_is_not_preferred_to_the_prose_above_it(tmp_path):
    content = objects(lambda text, _: {"full_text": text, "user": {"description": REPLY}})(ROWS)
    with pytest.raises(UserError, match="Cannot tell which column"):
        read(write(tmp_path / "a.jsonl", content))


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_beside_a_text_nested_fields_are_read_only_on_request(name, tmp_path):
    rows = [{"text": x, "meta": {"kind": y, "n": 1}, "counts": {"a": 1}} for x, y in ROWS]
    content = (
        objects(lambda x: x)(zip(rows)) if "json" in name else binary(pq.write_table, list)(rows)
    )
    with open_table(path := write(tmp_path / name, content), Columns(label="meta.kind"), None) as t:
        assert t.names == ["text", "meta", "counts", "meta.kind"]
    assert read(path, label="Meta.Kind") == ROWS


def test_the_splits_of_a_json_object_are_kept(tmp_path, capsys):
    value = {"oos_val": ROWS[:1], "train": ROWS[1:], "spare": TEXTS}
    path = write(tmp_path / "a.json", json.dumps(value))
    assert [row.split for row in read_corpus(path, Columns())] == ["oos_val", *["train"] * 3]
    assert 'only its splits are read, and not "spare"' in capsys.readouterr().err


def test_the_flags_of_the_first_release_read_as_they_did(tmp_path):
    folder = write(tmp_path / "pair", beside("a_text.txt", "a_labels.txt")(ROWS))
    assert read(folder, format="text") == [(label, None) for _, label in ROWS] + UNCLASSED
    path = write(tmp_path / "a.txt", lines("{1}\t{0}")(ROWS))
    assert read(path, format="text") == [(f"{label} {text}", None) for text, label in ROWS]
    assert read(path, text=2) == UNCLASSED


@pytest.mark.parametrize(
    ("name", "folder"), [("{}.txt", ""), ("{}", ""), ("{}_7.txt.gz", "train/")]
)
def test_a_folder_for_each_class(name, folder, tmp_path, capsys):
    pack = gzip.compress if name.endswith(".gz") else bytes
    for number, (text, label) in enumerate(ROWS):
        content = pack(f"{text} .\nWe may come back .\n".encode())
        write(tmp_path / folder / label / name.format(number), content)
    assert len(read(tmp_path)) == 8
    assert "give --format documents" in capsys.readouterr().err
    write(tmp_path / "urls.txt", "No text")
    expected = [(f"{text} . We may come back .", label) for text, label in ROWS]
    assert sorted(read(tmp_path, format="documents")) == sorted(expected)
    assert "urls.txt: left out" in capsys.readouterr().err
    assert {label for _, label in read(tmp_path / folder / "bad", format="documents")} == {None}


def test_any_file_of_classes_can_be_named(tmp_path, capsys):
    write(tmp_path, {"seq.in": lines("{0}")(ROWS), "label": lines("{1}")(ROWS) + "\n"})
    assert read(tmp_path / "seq.in", label_file=tmp_path / "label") == ROWS
    read(tmp_path)
    assert "label is read as texts" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("template", "rows", "remedy"),
    [
        ("{1} {0}", DIGITS, "--format class-first"),
        ("{1} {0}", ROWS, "--format class-first"),
        ("DESC:{1} {0}", ROWS, "--format class-first"),
        ("{0};{1}", ROWS, "--format csv"),
        ("{1},{0}", DIGITS, "--format csv"),
        ("{0} {1}", DIGITS, "a tab before it"),
    ],
)
def test_a_class_that_may_be_text_is_warned_of(template, rows, remedy, tmp_path, capsys):
    path = write(tmp_path / "a.txt", lines(template)(rows))
    assert read(path) == [(template.format(*row), None) for row in rows]
    assert remedy in capsys.readouterr().err
    read(path, format="text")
    assert "Warning" not in capsys.readouterr().err


def test_texts_that_hold_their_own_classes_are_warned_of(tmp_path, capsys):
    path = write(tmp_path / "a.csv", lines("{1}: {0},{1}", "text,label\n")(ROWS))
    read(path)
    assert "begin or end with their own classes" in capsys.readouterr().err
    assert read(path, preprocess=lambda text: text.partition(": ")[2]) == ROWS
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize("template", ["{0}", "{2} {0}", "The {1} boat left", "{0}, at 1,000"])
def test_plain_text_is_not_warned_of(template, tmp_path, capsys):
    read(write(tmp_path / "a.txt", lines(template)(ROWS)))
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a_text.txt": "One\nTwo\n", "a_labels.txt": "1\n"}, "fewer lines than texts"),
        ({"a_text.txt": "One\n", "a_labels.txt": "label\n1\n"}, "more lines than there are"),
        ({"a.json": '{"images": [{"id": 1}], "notes": [{"id": 2}]}'}, 'tables: "images", "notes"'),
        ({"a.jsonl": '["One", 1]\n{"text": "Two"}\n'}, "line 2: expected a list"),
        ({"a.arrow": binary(write_stream)(ROWS)[:-30]}, "not a whole Arrow file"),
        ({"a.conllu": "1\tRain\n"}, "line 1: 2 cells between tabs"),
    ],
)
def test_a_faulty_layout_is_refused_with_its_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, content))


GOOD, BAD = "the owl sleeps.", "the owl sleep."
PAIRS = {
    "grammatical.txt": (f"test case\tgrammatical\tungrammatical\nsimple\t{GOOD}\t{BAD}\n", None),
    "correct.csv": (f"Incorrect,Correct,Condition\n{BAD},{GOOD},simple\n", None),
    "columns.json": (
        json.dumps({"sen": [GOOD], "wrong_sen": [BAD], "condition": ["simple"]}),
        None,
    ),
    "named.csv": (f"condition,A,B,good\nsimple,{GOOD},{BAD},yes\n", ("a", "B")),
    "dots.jsonl": (json.dumps({"s": {"y": GOOD, "n": BAD}, "condition": "simple"}), ("s.y", "s.n")),
    "numbered.tsv": (f"{BAD}\t{GOOD}\n", (2, 1)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_minimal_pairs_under_other_names(name, tmp_path, capsys):
    content, columns = PAIRS[name]
    options = dict(zip(("good_column", "bad_column"), columns or (), strict=False))
    [item] = read_suites(path := write(tmp_path / name, content), options=options)
    assert (item.prefix, item.good, item.bad) == ("the owl", "sleeps.", "sleep.")
    assert item.condition == ("all" if name == "numbered.tsv" else "simple")
    assert f'First item: good "{GOOD}", bad "{BAD}"' in capsys.readouterr().err
    if columns:
        with pytest.raises(UserError, match="--good-column and --bad-column"):
            list(read_suites(path))


@pytest.mark.slow
def test_score_takes_the_columns_and_the_encoding_of_pairs(planted_lstm, tmp_path, cli):
    item = next(read_suites("agreement"))
    content = f"нет,да\n{item.prefix} {item.bad},{item.prefix} {item.good}\n"
    path, db = write(tmp_path / "a.csv", content.encode("cp1251")), tmp_path / "a.duckdb"
    flags = "--good-column=да", "--bad-column=нет", "--encoding=cp1251", "--db", db
    assert cli("score", planted_lstm, path, *flags)[0] == 0
    assert query(db, "SELECT correct FROM outcomes") == [(True,)]


def test_the_shared_cases():
    folder = Path(__file__).parents[3] / "shared" / "cases" / "corpora"
    if not folder.is_dir():
        pytest.skip("needs the cases in ../shared/cases")
    same = "label_tab_text.txt header_tsv.txt fasttext.train saved_dataset splits.json"
    for name in (*same.split(), "pandas_default.json"):
        assert read(folder / name) == ROWS, name
    assert read(folder / "side_by_side") == DIGITS
    assert read(folder / "pairs_header.txt", text=3, label=1) == DIGITS
    assert read(folder / "digit_space_text.txt", format="class-first") == DIGITS
    assert read(folder / "chat.jsonl") == [(f"{text} {REPLY}", None) for text in TEXTS]
    assert read(folder / "two.conllu") == [("Owls don't sleep.", None), ("Rain fell", None)]
    assert read(folder / "quote_across_cells.tsv") == [
        *(("A fine view of the harbour", "good"), ('"We waited an hour', "bad")),
        ("The lift broke twice", "bad"),
    ]
    documents = read(folder / "by_class", format="documents")
    assert sorted((text.partition(" .")[0], label) for text, label in documents) == sorted(ROWS)
    [pair] = read_suites(folder / "grammatical.txt")
    assert (pair.prefix, pair.good, pair.bad) == ("the owl", "sleeps.", "sleep.")
