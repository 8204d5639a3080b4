"""Tokenizers, batches and replication."""

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from support import WORDS, cnn_file, query, small_corpus, tiny_weights
from unitgloss.common import UserError
from unitgloss.concepts.replication import repeat, replicate
from unitgloss.export import export_model
from unitgloss.jobs import explain
from unitgloss.text.batches import equal_length_batches
from unitgloss.text.tokenizers import ByteTokenizer, CharacterTokenizer, tokenizer_from_json
from unitgloss.text.tokenizers.loader import read_tokenizer

texts = st.lists(st.text("abAB İß🙂é", max_size=30), max_size=10)


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "##s", "##y", *(word.lower() for word in WORDS)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tokenizers.BertWordPieceTokenizer(vocabulary)
    tokenizer.enable_padding(length=64)  # as many saved tokenizers have it
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.save(str(path))
    return path


def test_ids_are_padding_unknown_and_then_the_alphabet():
    assert CharacterTokenizer("ab ").encode(["ba A🙂"], 99).ids.tolist() == [3, 2, 4, 1, 1]
    assert CharacterTokenizer("ab ", lowercase=True).encode(["A"], 99).ids.tolist() == [2]


@given(texts, st.integers(2, 20))
def test_tokens_are_those_of_the_part_that_was_seen(texts, limit):
    tokens = CharacterTokenizer("abi", lowercase=True).encode(texts, limit)
    for text, start, length, seen in zip(
        texts, tokens.starts, tokens.lengths, tokens.seen, strict=True
    ):
        expected = [{"a": 2, "b": 3, "i": 4}.get(c, 1) for c in text[:seen].lower()]
        assert tokens.ids[start : start + length].tolist() == expected
        assert length <= limit
        assert seen == len(text) or length == limit or len(text[: seen + 1].lower()) > limit


@given(texts, st.integers(1, 40), st.integers(1, 4))
def test_batches_hold_each_text_once_within_the_budget(texts, budget, shortest):
    tokenizer = CharacterTokenizer("abAB")
    found = []
    for rows, ids in equal_length_batches(tokenizer.encode(texts, 99), budget, shortest):
        assert ids.size <= budget or len(ids) == 1
        for row, row_ids in zip(rows, ids, strict=True):
            alone = tokenizer.encode([texts[row]], 99).ids.tolist()
            assert row_ids.tolist() == alone + [0] * (shortest - len(alone))
            found.append(row)
    assert sorted(found) == list(range(len(texts)))


@given(st.lists(st.text("ab é", min_size=1, max_size=12), max_size=5), st.integers(1, 40))
def test_replication_repeats_with_spaces_and_cuts(concepts, length):
    expected = [" ".join([concept] * length)[:length] for concept in concepts]
    assert replicate(concepts, CharacterTokenizer("ab"), length) == expected


@given(st.text("abAB İßȺ🙂é", max_size=20), st.integers(2, 30), st.booleans())
def test_a_span_is_the_character_that_its_token_came_from(text, limit, lowercase):
    for tokenizer in (CharacterTokenizer("abiß ", lowercase), ByteTokenizer(3, lowercase)):
        tokenizer = tokenizer_from_json(tokenizer.to_json())
        tokens, spans = tokenizer.encode([text], limit), tokenizer.spans(text, limit)
        expected = [
            (token, [index, index + 1])
            for index, character in enumerate(text[: tokens.seen[0]])
            for token in tokenizer.encode([character], 9).ids
        ]
        assert list(zip(tokens.ids, spans.tolist(), strict=True)) == expected[:limit]


def test_bytes_are_utf8_and_are_cut_at_the_limit_exactly():
    tokens = ByteTokenizer(first=3).encode(["aé", "a🙂b"], 3)
    assert (tokens.ids - 3).tolist() == [0x61, 0xC3, 0xA9, 0x61, 0xF0, 0x9F]
    assert tokens.seen.tolist() == [2, 2]


@given(st.lists(st.sampled_from(["İİ", "🙂", "Oslo", "é", "OLD", "!"]), max_size=8))
def test_a_words_span_is_in_the_original_text(tokenizer_file, words):
    text = " ".join(words)
    for tokenizer in (read_tokenizer(tokenizer_file), read_tokenizer(["<unk>", "old"], True)):
        assert [text[start:end] for start, end in tokenizer.spans(text, 5)] == words[:5]


def test_subwords_come_without_their_special_tokens(tokenizer_file):
    tokenizer = read_tokenizer(tokenizer_file.parent)
    tokens = tokenizer.encode(["The rivers walked", "\u200b"], 2)
    assert tokens.ids.tolist() == [6 + WORDS.index("the"), 6 + WORDS.index("river")]
    assert (tokens.lengths.tolist(), tokens.seen[0]) == ([2, 0], len("The river"))
    assert (tokenizer.prefix, tokenizer.suffix, tokenizer.fold("The")) == ((2,), (3,), "the")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("words.txt", "<UNK>\n<PAD>\ni\ndon't\n!\nnaïve\n".encode()),
        ("windows.txt", "<UNK>\r\n<PAD> \r\ni\r\ndon't\r\n!\r\nnaïve\r\n\r\n".encode("utf-16")),
        ("decomposed.txt", "<UNK>\n<PAD>\ni\ndon't\n!\nnai\u0308ve\n".encode()),
        ("list.json", b"""["[UNK]", "[PAD]", "i", "don't", "!", "na\\u00efve"]"""),
        ("ids.json", b"""{"na\\u00efve": 5, "don't": 3, "i": 2, "!": 4, "<pad>": 1}"""),
    ],
)
def test_a_word_list_splits_at_punctuation_unless_the_word_is_listed(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    tokenizer = tokenizer_from_json(read_tokenizer(tmp_path / name, lowercase=True).to_json())
    assert tokenizer.encode(["I DON'T know!! Naïve"], 99).ids.tolist() == [2, 3, 0, 4, 4, 5]
    assert (tokenizer.size, tokenizer.padding, tokenizer.unknown) == (6, 1, 0)


def test_a_list_of_characters_is_read_by_character():
    assert read_tokenizer({"a": 1, "b": 2, " ": 3}).encode(["ba z"], 9).ids.tolist() == [2, 1, 3, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("the\ncat", "no entry for unknown words"),
        ("<unk>\n\ncat", "Line 2 of"),
        ("<unk> 90\nthe 80", "Line 1 of"),
        ("[UNK]\nthe\n##s", "pieces of words"),
        ("", "empty"),
    ],
)
def test_a_doubtful_word_list_is_refused(content, message, tmp_path):
    (tmp_path / "words.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        read_tokenizer(tmp_path / "words.txt")


@pytest.mark.parametrize("length", [3, 4, 9, 50])
def test_replication_counts_the_models_own_tokens(tokenizer_file, length):
    tokenizer = read_tokenizer(tokenizer_file)
    repeated = repeat(["the", "old rivers", "\u200b"], tokenizer, length)
    assert tokenizer.encode(repeated, length).lengths.tolist() == [length, length, 0]
    assert replicate(["the"], tokenizer, length) == [" ".join(["the"] * length)]


@given(
    st.lists(st.sampled_from([*WORDS, "rivers", "İ", "!"]), min_size=1, max_size=4),
    st.integers(1, 30),
)
def test_a_replicated_text_has_the_first_tokens_of_endless_copies(tokenizer_file, words, length):
    concept, tokenizer = " ".join(words), read_tokenizer(tokenizer_file)
    reference = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    reference.no_padding()
    expected = reference.encode(f"{concept} " * length, add_special_tokens=False).ids[:length]
    assert tokenizer.encode(replicate([concept], tokenizer, length), 99).ids.tolist() == expected


def test_a_subword_model_is_explained(tokenizer_file, tmp_path):
    reference = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    reference.no_padding()
    embedding, first, _ = tiny_weights(vocabulary=reference.get_vocab_size())
    file = cnn_file(tmp_path / "cnn.onnx", embedding, first)
    model = export_model(file, tmp_path / "model", tokenizer=tokenizer_file)
    corpus = [*small_corpus(30), "\u200b", "old \u200b film"]
    db = explain(model, corpus, tmp_path / "run.duckdb", parser="ngram", top_k=99)

    assert query(db, "SELECT line, reason FROM skipped") == [(31, "no tokens")]
    assert query(db, "FROM concepts WHERE concept = ?", "\u200b") == []
    [(length,)] = query(db, "SELECT round(avg(length))::INTEGER FROM texts")
    x = np.pad(
        embedding[reference.encode("river " * length).ids],
        ((1, 1), (0, 0)),
    )
    windows = np.lib.stride_tricks.sliding_window_view(x, 3, axis=0)
    expected = np.maximum(np.einsum("pew,uew->pu", windows, first[0]) + first[1], 0)[1:-1].mean(0)
    found = query(
        db, "SELECT doa FROM doa NATURAL JOIN concepts WHERE concept = 'river' ORDER BY unit"
    )
    assert [doa for (doa,) in found] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("words", "text", "expected"),
    [
        (["U.S.", "u.s."], "U.S. u.s.", ["u.s.", "u.s."]),
        (["<bos>", "[EOS]", *"ab "], "ab a", ["a", "b", " ", "a"]),
        (
            ["it", "'s", "do", "n't", "can't"],
            "It's don't can't",
            ["it", "'s", "do", "n't", "can't"],
        ),
    ],
)
def test_a_word_list_is_split_as_its_entries_suggest(words, text, expected):
    words = ["<pad>", "<unk>", *words]
    assert [
        words[i] for i in read_tokenizer(words, lowercase=True).encode([text], 9).ids
    ] == expected
