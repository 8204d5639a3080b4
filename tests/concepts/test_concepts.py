"""Words, sentences, morphemes, candidates and matching."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naive import contains
from unitgloss.concepts.candidates import find_candidates
from unitgloss.concepts.matcher import Matcher
from unitgloss.concepts.morphemes import Morphemes, load_morphemes, train_morphemes
from unitgloss.concepts.parsers import load_parser
from unitgloss.concepts.words import split_sentences


def candidates(text, parser="builtin", fold=str.lower):
    return find_candidates([text], load_parser(parser), load_morphemes(), fold)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It rained. We left!", "It|rained|. / We|left|!"),
        ('He said "Go." (Then he left.) Why?', 'He|said|"|Go|.|" / (|Then|he|left|.|) / Why|?'),
        ("Dr. J. Roe of the U.S. Navy won 1,014.50", "Dr.|J.|Roe|of|the|U.S.|Navy|won|1,014.50"),
        ("Ann's well-known dog can’t", "Ann|'s|well|-|known|dog|can’t"),
        ("all lower . still two", "all|lower|. / still|two"),
        ("Yahoo! is at a.org... Yes", "Yahoo|!|is|at|a|.|org|... / Yes"),
        ("我爱你。好", "我|爱|你|。 / 好"),
        ("हिन्दी भाषा 👍🏽", "हिन्दी|भाषा|👍🏽"),
    ],
)
def test_sentences_and_words(text, expected):
    assert " / ".join("|".join(sentence.words) for sentence in split_sentences(text)) == expected


@given(st.text() | st.text("aN.'t n!\")1,\u200d\u0301"))
def test_every_character_is_in_exactly_one_word(text):
    text = " ".join(text.split())
    words = [word for sentence in split_sentences(text) for word in sentence.words]
    assert "".join(words) == text.replace(" ", "")


def test_a_text_contains_each_of_its_candidates():
    text = "I don't think Ann's 3rd-party (U.S.) deal, worth $1,014.50, won’t pass."
    found = candidates(text, "ngram")
    contained, _ = Matcher(list(found), list(found.values())).occurrences([text.lower()])
    assert len(contained) == len(found)


def test_the_methods_worked_example():
    found = candidates("Ann kicked the stones")
    of_kind = {kind: {c for c in found if found[c] == kind} for kind in found.values()}
    assert of_kind["word"] == {"ann", "kicked", "the", "stones"}
    assert of_kind["phrase"] == {"the stones", "kicked the stones", "ann kicked the stones"}
    assert of_kind["morpheme"] >= {"kick", "ed", "stone", "s"}


def test_a_concept_is_a_slice_of_its_text_and_a_word_before_a_morpheme():
    found = candidates("Kick, Kicked (twice).", "ngram", fold=str)
    assert (found["Kick"], found["ed"], found[","]) == ("word", "morpheme", "word")
    assert found["Kicked (twice)"] == "phrase"


def test_ngrams_are_of_two_to_five_words_within_a_sentence():
    phrases = {c for c, kind in candidates("1 2 3 4 5 6! B 8", "ngram").items() if kind == "phrase"}
    assert {"1 2", "2 3 4 5 6", "b 8"} <= phrases
    assert not {"1 2 3 4 5 6", "! b"} & phrases


def test_morphemes_keep_their_case_and_offsets():
    assert load_morphemes().split("Playing") == ["Play", "ing"]
    assert "".join(load_morphemes().split("İstanbuls")) == "İstanbuls"
    assert load_morphemes().split("b52s") == ["b52s"]


def test_training_morphemes_is_repeatable_whatever_the_order():
    stems = ["walk", "jump", "paint", "kick", "climb", "talk"]
    counts = {stem + ending: 3 for stem in stems for ending in ("", "ed", "ing")}
    segmentations = train_morphemes(counts)
    assert segmentations == train_morphemes(dict(reversed(counts.items())))
    assert Morphemes(segmentations).split("jumping") == ["jump", "ing"]


def test_art_is_not_in_party_unless_it_is_a_morpheme():
    matcher = Matcher(["art", "art", "(a", "爱"], ["word", "morpheme", "phrase", "word"])
    concept, text = matcher.occurrences(["party", "op-art.", "x(a)", "x(ab", "我爱你"])
    assert list(zip(concept, text, strict=True)) == [(0, 1), (1, 0), (1, 1), (2, 2), (3, 4)]


LETTERS = "ab1é %_🙂"


@given(
    st.lists(
        st.tuples(st.text(LETTERS, min_size=1, max_size=3), st.sampled_from(["word", "morpheme"])),
        max_size=6,
    ),
    st.lists(st.text(LETTERS, max_size=12), min_size=1, max_size=6),
)
def test_matching_equals_a_search_of_each_text(concepts, texts):
    matcher = Matcher([string for string, _ in concepts], [kind for _, kind in concepts])
    assert list(zip(*matcher.occurrences(texts), strict=True)) == [
        (index, text_id)
        for index, concept in enumerate(concepts)
        for text_id, text in enumerate(texts)
        if contains(text, *concept)
    ]


def test_matches_are_located_in_the_text_as_written():
    text = "İİ 🙂 Straße  ẞ\tRiver"
    [(_, start, end)] = Matcher(["river"], ["word"]).locate(text, str.lower)
    assert text[start:end] == "River"
