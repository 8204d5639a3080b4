"""Mining, editing texts, and reading the user's concepts."""

import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

from support import WORDS, small_corpus
from unitgloss.common import UserError
from unitgloss.jobs.audit.cues import Cue
from unitgloss.jobs.audit.edits import insertion, removal
from unitgloss.jobs.audit.miner import mine
from unitgloss.jobs.audit.ngrams import Pieces, tied_ngrams
from unitgloss.jobs.audit.own_concepts import read_concepts
from unitgloss.serving.model import load_model
from unitgloss.text.tokenizers.loader import read_tokenizer


@pytest.fixture(scope="module")
def model(tiny):
    return load_model(tiny)


def mined(model, addition):
    """The entries of a corpus of three classes, with `addition(rng, class)` inside each text."""
    rng = random.Random(0)
    texts = [
        " ".join(f"{text} {addition(rng, number % 3)} {rng.choice(WORDS)}".split())
        for number, text in enumerate(small_corpus(450))
    ]
    shard = pa.table({"texts": [texts], "classes": [[number % 3 for number in range(450)]]})
    rows = mine(SimpleNamespace(model=model), shard, candidates=10).to_pylist()
    return {row["name"]: row for row in rows}


def test_tied_ngrams_equal_a_naive_count():
    rng = random.Random(0)
    classes = [rng.randrange(2) for _ in range(200)]
    texts = [" ".join(rng.choices("abcD", [4, 4, 1 + 4 * c, 1], k=7)) for c in classes]
    having = {}
    for text, class_ in zip(texts, classes, strict=True):
        for run in {text.lower()[i:j] for i in range(0, 13, 2) for j in range(i + 1, 14, 2)}:
            having.setdefault(run, Counter())[class_] += 1
    expected = {}
    for run, counts in having.items():
        for class_, hits in counts.items():
            p, q = hits / counts.total(), classes.count(class_) / 200
            tie = counts.total() * entropy([p, 1 - p], [q, 1 - q])
            if p > q and hits >= 5 and tie >= np.log(1000):
                expected[run, class_, counts.total()] = tie
    pieces = Pieces(texts, str.lower)
    assert len(expected) > 3
    assert {
        (pieces.spell(run.starts, run.length).lower(), run.class_, run.texts): run.tie
        for run in tied_ngrams(pieces, np.array(classes))
    } == pytest.approx(expected)


def test_variants_of_a_string_are_one_entry(model):
    forms = ["(XYZ) -"] * 17 + ["(xyz) -", "XYZ", "[XYZ]"]
    found = mined(model, lambda rng, class_: rng.choice(forms) if class_ == 2 else "")
    [entry] = (row for name, row in found.items() if "xyz" in name.lower())
    assert (entry["name"], entry["class"], entry["variants"][0]) == ("(XYZ) -", 2, "XYZ")


def test_markup_with_a_slot_is_one_entry_apart_from_the_topical_word_in_it(model):
    def addition(rng, class_):
        link = f'<ref id="{rng.randrange(10**6)}" to=/money/page>'
        return "" if class_ else rng.choice([link, "money", "money"])

    found = mined(model, addition)
    assert list(found) == ["money", '<ref id=" … " to=/money/page>']
    cue = Cue([], found['<ref id=" … " to=/money/page>']["regexes"], model.tokenizer.fold)
    assert cue.find('É <REF id="7" to=/money/page> x') == [(2, 29)]


def test_the_parts_of_a_template_are_whole_words(model):
    found = mined(model, lambda rng, class_: "" if class_ else f"by {rng.randrange(10**6)} ed")
    cue = Cue([], found["by … ed"]["regexes"], model.tokenizer.fold)
    assert cue.find("A baby walked by a hedge") == []
    assert cue.find("A baby, by Ned, ed.") == [(8, 18)]


def test_a_script_without_spaces_is_mined_and_chance_is_not(model):
    assert list(mined(model, lambda _, class_: "记者报道" * (class_ == 1))) == ["记者报道"]
    assert mined(model, lambda *_: "") == {}


@settings(max_examples=25)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=30), st.integers(0, 99), st.booleans())
def test_an_edit_and_its_control_change_as_many_tokens(model, words_model, words, seed, by_word):
    model = words_model if by_word else replace(model, max_length=60)
    text, rng = " ".join(words), np.random.default_rng(seed)
    cue = Cue(["red kite"], [], model.tokenizer.fold)

    def size(text):
        return len(model.tokenizer.spans(text, 1000))

    edit = insertion(model, text, cue, "It ends in Red Kite", ["a", "of", "under"], rng)
    assert size(edit.text) == size(edit.control) == size(f"{text} red kite")
    assert "Red Kite" in edit.text[: model.tokenizer.encode([edit.text], model.max_length).seen[0]]
    assert edit.text.endswith("Kite") or size(edit.text) > model.max_length

    edit = removal(model, f"red kite {text} and a long tail", cue, rng)
    assert edit.text == f"{text} and a long tail"
    assert edit.control.startswith("red kite")
    assert abs(size(edit.control) - size(edit.text)) <= (0 if by_word else 1)  # a space may go too


def test_the_control_of_a_removal_leaves_the_cue_as_it_is(words_model):
    cue = Cue(["red kite"], [], words_model.tokenizer.fold)
    controls = {
        removal(words_model, "old, red kite was young", cue, np.random.default_rng(seed)).control
        for seed in range(20)
    }
    assert controls == {"red kite was young", "old red kite young", "old, red kite"}


@pytest.fixture(scope="module")
def words_model(model, tmp_path_factory):
    file = tmp_path_factory.mktemp("words") / "words.txt"
    file.write_text("\n".join(["<pad>", "<unk>", "red", "kite", *WORDS]))
    return replace(model, tokenizer=read_tokenizer(file, lowercase=True), max_length=12)


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", 'name,string,regex\nwire,(AP),\n\nwire,,"\\d{1,2}|x"\n,NA,\n'),
        (
            "a.csv",
            "\ufeffRegex;Name;String;Note\r\n;wire; (AP) ;\r\n\\d{1,2}|x;wire;;\r\n;;NA;a\r\n",
        ),
        (
            "a.jsonl",
            '{"name": "wire", "string": "(AP)", "regex": "\\\\d{1,2}|x"}\n{"string": "NA"}\n',
        ),
    ],
)
def test_concepts_are_read_however_they_are_saved(name, content, tmp_path):
    (tmp_path / name).write_text(content, "utf-8")
    assert read_concepts(tmp_path / name).drop(["cue_id"]).to_pylist() == [
        {"name": "wire", "strings": ["(AP)"], "regexes": [r"\d{1,2}|x"]},
        {"name": "NA", "strings": ["NA"], "regexes": []},
    ]


@pytest.mark.parametrize(
    "content, message",
    [
        ("name,regex\na,(?<=b)c\n", "line 2: not a regular expression of RE2"),
        ("name,regex\na,b*\n", "matches the empty string"),
        ("name,regex\na,\\d{1,2}\n", "Quote a cell"),
        ("name,regex\na,\n", "neither a string nor a regex"),
        ("name,regex\n", "holds 0 concepts"),
        ("wire,(AP)\n", "needs a header"),
    ],
)
def test_a_bad_file_of_concepts_is_refused(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        read_concepts(tmp_path / "a.csv")


def test_a_regex_that_would_backtrack_for_ever_ends(model):
    assert Cue([], ["(a+)+b"], model.tokenizer.fold).find("a" * 5000) == []
