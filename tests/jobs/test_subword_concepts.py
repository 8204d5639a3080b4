"""A concept that is a token of a subword model is not found inside other tokens."""

import json
from dataclasses import replace

import pyarrow as pa
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from support import WORDS, cnn_file, query, small_corpus, tiny_weights
from unitgloss.analysis import open_run
from unitgloss.concepts.matcher import Matcher
from unitgloss.export import export_model
from unitgloss.jobs import explain
from unitgloss.jobs.alignment.marks import Marker
from unitgloss.jobs.studies.occlusion import occlude
from unitgloss.serving.model import load_model
from unitgloss.text.tokenizers import SubwordTokenizer
from unitgloss.text.tokenizers.words import word_tokenizer

PIECES = ["[UNK]", "the", "e", "walk", "##ing", "sing", "##e", "##s", "k", "##k", "##in"]


def word_pieces():
    vocabulary = {piece: index for index, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return SubwordTokenizer(json.loads(tokenizer.to_str()))


def byte_pairs():
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(small_corpus(200), 340, show_progress=False)
    return tokenizer


def texts_with(concept, texts, tokenizer):
    _, found = Matcher([concept], ["morpheme"], tokenizer).occurrences(texts)
    return [texts[index] for index in found]


def test_a_token_counts_only_where_the_model_reads_it():
    texts = ["the", "walke", "e", "walking", "sing", "walks"]
    assert texts_with("e", texts, word_pieces()) == ["walke", "e"]
    assert texts_with("ing", texts, word_pieces()) == ["walking"]
    assert texts_with("alk", texts, word_pieces()) == ["walke", "walking", "walks"]  # no token


def test_occlusion_goes_by_the_rule_that_found_the_concept(tiny):
    model = replace(load_model(tiny), tokenizer=word_pieces())
    shard = pa.table({"text": ["the walke"], "seen": [9], "concept": ["e"], "kind": ["morpheme"]})
    for by_tokens, pieces in ((True, "the walk [UNK]"), (False, "[UNK] walk [UNK]")):
        assert [PIECES[each] for each in occlude(model, shard, by_tokens).ids] == pieces.split()


def test_a_word_model_has_no_pieces():
    tokenizer = word_tokenizer({"<pad>": 0, "<unk>": 1, "art": 2, "party": 3}, True)
    assert texts_with("art", ["party"], tokenizer) == ["party"]


LIBRARYS = byte_pairs()
OURS = SubwordTokenizer(json.loads(LIBRARYS.to_str()))


@given(st.lists(st.lists(st.sampled_from(WORDS), min_size=1).map(" ".join), min_size=1, max_size=4))
def test_a_letter_is_found_in_the_texts_that_have_it_as_a_token(texts):
    for letter in "aeg":
        expected = [x for x in texts if {letter, f"Ġ{letter}"} & set(LIBRARYS.encode(x).tokens)]
        assert texts_with(letter, texts, OURS) == expected


def test_a_run_and_its_cards_go_by_tokens(tmp_path):
    LIBRARYS.save(str(tmp_path / "tokenizer.json"))
    file = cnn_file(tmp_path / "cnn.onnx", *tiny_weights(vocabulary=OURS.size))
    model = export_model(file, tmp_path / "cnn", tokenizer=tmp_path / "tokenizer.json")
    db = explain(model, small_corpus(60), tmp_path / "run.duckdb", parser="ngram", top_m=1000)
    pairs = """
        SELECT concept, text,
            (concept_id, text_id) IN (SELECT (concept_id, text_id) FROM occurrences)
        FROM (SELECT DISTINCT concept_id, concept FROM alignments WHERE kind = 'morpheme')
        JOIN texts ON contains(text, concept)
    """
    rows = query(db, pairs)
    assert {found for *_, found in rows} == {True, False}
    with open_run(db) as run:
        marker = Marker(run)
    for concept, text, found in rows:
        assert bool(texts_with(concept, [text], OURS)) == found
        assert bool(marker.locate([concept], ["morpheme"], text)) == found
