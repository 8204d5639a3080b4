"""Sites, the split, classes and terms, against what plain Python says of each text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from architectures import byte_pairs
from support import ALPHABET, sample_rows
from unitgloss.glosses import catalogue, gram
from unitgloss.glosses.classes import find_classes, usage_vectors
from unitgloss.glosses.sites import SiteReader
from unitgloss.glosses.split import group_of, is_held_out, split_keys
from unitgloss.glosses.traits import traits_of
from unitgloss.glosses.wording import describe
from unitgloss.text.normalisation import normalise
from unitgloss.text.tokenizers import ByteTokenizer, CharacterTokenizer
from unitgloss.text.tokenizers.loader import read_tokenizer

TEXTS = [row["text"] for row in sample_rows()]
CHARACTERS = SiteReader(CharacterTokenizer(ALPHABET, lowercase=True), 1000)


def spelled(sites):
    return [sites.tokens[token].spelling for token in sites.token]


def test_a_character_models_sites_are_words_and_marks():
    sites = CHARACTERS.read(["Ann's 2nd café.", "北京 İz"])
    assert spelled(sites) == ["ann", "'", "s", "2nd", "café", ".", "北", "京", "i̇z"]
    assert sites.counts.tolist() == [6, 3]
    assert sites.spans[[3, 4, 8]].tolist() == [[6, 9], [10, 14], [3, 5]]


def test_a_byte_models_sites_start_at_their_first_byte_and_end_at_its_limit():
    sites = SiteReader(ByteTokenizer(), 9).read(["né à Paris"])
    assert spelled(sites) == ["né", "à", "Pa"]
    assert sites.first_input.tolist() == [0, 4, 7]


@pytest.mark.parametrize("special", [["<unk>", "<s>"], ["PAD", "UNK"], ["_pad_", "_oov_"]])
def test_a_list_of_characters_is_a_character_model(special):
    sites = SiteReader(read_tokenizer([*special, *ALPHABET]), 100).read(["an old river"])
    assert spelled(sites) == ["an", "old", "river"]


def test_a_subword_models_sites_are_its_tokens():
    tokenizer, texts = read_tokenizer(byte_pairs(framed=True)), ["the gardens, zq", "a river"]
    sites = SiteReader(tokenizer, 100).read(texts)
    assert "".join(spelled(sites)) == "".join(texts)
    pieces = [texts[text][slice(*span)] for text, span in zip(sites.text, sites.spans, strict=True)]
    assert [*map(str.strip, pieces)] == [token.strip() for token in spelled(sites)]
    continues = [sites.tokens[token].continues for token in sites.token]
    assert continues[sites.counts[0] - 2 : sites.counts[0] + 1] == [False, True, False]  # z q a


def test_a_byte_or_a_special_token_is_not_described_by_the_letters_of_its_entry():
    sites = SiteReader(read_tokenizer(byte_pairs(framed=False)), 100).read(["ж北<pad>"])
    assert spelled(sites) == [f"<0x{byte:X}>" for byte in "ж北".encode()] + ["<pad>"]
    *pieces, special = (traits_of(sites.tokens[token], {})[2:] for token in sites.token)
    assert pieces == [[("shape", "part of a character"), ("shape", "a token beyond ASCII")]] * 5
    assert special == []


def test_no_token_continues_a_word_in_a_script_without_spaces():
    sites = SiteReader(read_tokenizer(byte_pairs(framed=False)), 100).read(["北京大学"])
    assert not any(token.continues for token in sites.tokens)


@settings(max_examples=40)
@given(
    st.lists(
        st.text("aZ9_ .'é\u0301İß北ー🙂\u200d", min_size=1).map(normalise).filter(bool),
        min_size=1,
        max_size=4,
    )
)
def test_sites_cover_every_character_but_spaces_once(texts):
    for reader in (CHARACTERS, SiteReader(ByteTokenizer(), 10_000)):
        sites = reader.read(texts)
        assert sites.counts.tolist() == reader.count(texts).tolist()
        for text, spans in zip(texts, np.split(sites.spans, sites.edges[1:-1]), strict=True):
            assert "".join(text[start:stop] for start, stop in spans) == text.replace(" ", "")


def test_the_split_is_even_seeded_and_keeps_near_duplicates_together():
    keys = split_keys(TEXTS, 0)
    assert 0.44 < is_held_out(keys).mean() < 0.56
    assert len(set(group_of(keys[is_held_out(keys)]))) > 55
    assert split_keys(TEXTS[::-7], 0).tolist() == keys[::-7].tolist()
    assert 0.4 < (is_held_out(split_keys(TEXTS, 1)) == is_held_out(keys)).mean() < 0.6
    assert (split_keys([f"{text} Indeed." for text in TEXTS], 0) == keys).mean() > 0.9


def test_classes_hold_tokens_whose_vectors_are_alike():
    rng = np.random.default_rng(0)
    spellings, cluster = [f"w{number}" for number in range(200)], np.arange(200) % 4
    vectors = rng.normal(size=(4, 30))[cluster] + rng.normal(0, 0.1, (200, 30))
    classes = find_classes(spellings, np.float32(vectors), spellings[:100], seed=0)
    assert len({classes[x] for x in spellings}) == len(
        {(classes[x], own) for x, own in zip(spellings, cluster, strict=True)}
    )


def test_words_that_are_used_alike_get_like_vectors():
    sites = CHARACTERS.read(TEXTS)
    common = list(catalogue.commonest_tokens(sites))
    vectors = dict(zip(common, usage_vectors(sites, common), strict=True))
    assert vectors["north"] @ vectors["south"] > 2 * vectors["north"] @ vectors["was"]


@pytest.fixture(scope="module")
def terms():
    sites = CHARACTERS.read(TEXTS[:300])
    common = list(catalogue.commonest_tokens(sites))
    classes = find_classes(common, usage_vectors(sites, common), common, 0)
    return catalogue.choose_terms(sites, classes, causal=False)


RULES = {
    '"the"': lambda words, at: words[at] == "the",
    'ending in "ed"': lambda words, at: words[at].endswith("ed"),
    'starting with "co"': lambda words, at: words[at].startswith("co"),
    'containing "an"': lambda words, at: "an" in words[at],
    "a number": lambda words, at: words[at].isdecimal(),
    'after "the"': lambda words, at: words[:at][-1:] == ["the"],
    '2 after "in"': lambda words, at: at > 1 and words[at - 2] == "in",
    'before "."': lambda words, at: words[at + 1 : at + 2] == ["."],
    '2 before "of"': lambda words, at: words[at + 2 : at + 3] == ["of"],
    'before a word starting with "s"': lambda words, at: "".join(words[at + 1 :])[:1] == "s",
    '"a" after "is"': lambda words, at: at > 0 and words[at - 1 : at + 1] == ["is", "a"],
    '"is" before "a"': lambda words, at: words[at : at + 2] == ["is", "a"],
    'soon after "was"': lambda words, at: "was" in words[:at][-8:],
    'at or beside "and"': lambda words, at: "and" in words[max(at - 1, 0) : at + 2],
    'near "the"': lambda words, at: "the" in words[max(at - 3, 0) : at + 4],
    "the first token": lambda words, at: at == 0,
    "among the first 6 tokens": lambda words, at: at < 6,
    "among the last 2 tokens": lambda words, at: at >= len(words) - 2,
}


def test_a_term_holds_where_its_wording_says_on_texts_that_did_not_choose_it(terms):
    sites = CHARACTERS.read(TEXTS[300:])
    texts = [each.tolist() for each in np.split(np.array(spelled(sites)), sites.edges[1:-1])]
    columns = {describe([term], terms)[1]: term for term in range(len(terms))}
    matrix = terms.matrix(sites)
    for wording, rule in RULES.items():
        expected = [rule(words, at) for words in texts for at in range(len(words))]
        assert matrix[:, [columns[wording]]].toarray().ravel().tolist() == expected, wording
    first, second = terms.factors(sites)
    assert (first @ second != matrix).nnz == 0


def test_the_gram_matrix_is_the_product_whatever_the_shards(terms):
    counts = gram.Gram(len(terms.usable))
    for texts in (TEXTS[:20], TEXTS[20:21], TEXTS[21:80]):
        counts.add(*gram.count_pairs(terms, CHARACTERS.read(texts)))
    matrix = terms.matrix(CHARACTERS.read(TEXTS[:80]))[:, terms.usable]
    every = np.arange(len(terms.usable))
    expected = (matrix[:, ::13].T @ matrix).toarray()
    assert np.array_equal(counts.between(every[::13, None], every), expected)


def test_a_causal_models_terms_do_not_look_ahead():
    terms = catalogue.choose_terms(CHARACTERS.read(TEXTS[:100]), {}, causal=True)
    short, long = (terms.matrix(CHARACTERS.read([x])) for x in ("It is in", "It is in the north."))
    assert (long[:3] != short).nnz == 0


def test_a_part_that_is_little_more_than_one_word_is_no_term():
    sites = CHARACTERS.read(["their cat sat on their mat and their hat", "an heir"] * 10)
    names = catalogue.choose_terms(sites, {}, causal=True).names
    assert 'ending in "at"' in names
    assert [name for name in names if "eir" in name] == ['"their"', '"heir"']


def test_a_tokens_row_counts_no_spelling_that_the_sample_lacked():
    reader = SiteReader(CharacterTokenizer(ALPHABET), 100)
    terms = catalogue.choose_terms(reader.read(["A bill"] * 4), {}, causal=True, sampled=True)
    counts = terms.matrix(reader.read(["A bill for Bill"])).sum(axis=0)
    assert {token: counts[term] for token, term in terms.table.items()} == {"A": 1, "bill": 1}
    assert {'"bill"', 'exactly "bill"'} & {describe([x], terms)[1] for x in terms.usable} == {
        '"bill"'
    }
