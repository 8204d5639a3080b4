"""`score`, held to the surprisals that PyTorch gives one sentence at a time."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import tokenizers
import torch
from scipy.stats import binomtest
from tokenizers.models import BPE, WordLevel
from tokenizers.processors import TemplateProcessing

from architectures import byte_pairs, tiny_model
from naive_surprisal import ending_surprisal, random_pairs, surprisals
from recurrent_models import WORDS, random_lm
from suites import write_pairs, write_syntaxgym
from support import query
from unitgloss.diagnostics import score
from unitgloss.diagnostics.behaviour.questions import _ask
from unitgloss.export import export_model
from unitgloss.text.suites.item import PAIR
from unitgloss.text.tokenizers.loader import read_tokenizer

INTERACTION = "[(3;%what_gap%) - (3;%that_gap%)] - [(3;%what_full%) - (3;%that_full%)] = 0"
WHOLE = "(*;%a%) < (*;%b%)"


@pytest.fixture(scope="module")
def lstm(tmp_path_factory):
    return export_model(random_lm(), tmp_path_factory.mktemp("lm") / "lstm", tokenizer=WORDS)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_recurrent_model_gives_pytorchs_surprisals(cell, tmp_path, monkeypatch):
    monkeypatch.setattr("unitgloss.diagnostics.behaviour.surprisal.MOST_LOGITS", 40 * len(WORDS))
    monkeypatch.setattr("unitgloss.diagnostics.behaviour.scores.SHARD", 50)
    module, pairs = random_lm(cell), random_pairs(80)
    model = export_model(module, tmp_path / "model", tokenizer=WORDS)
    result = score(model, write_pairs(tmp_path / "pairs.csv", pairs), tmp_path / "run.duckdb")
    expected = np.array(
        [[ending_surprisal(module, prefix, end) for end in ends] for prefix, *ends in pairs]
    )
    sums = "SELECT sum(surprisal) FROM surprisals GROUP BY item_id, variant"
    found = query(result.db, f"{sums} ORDER BY item_id, variant DESC")
    assert np.reshape(found, (-1, 2)) == pytest.approx(expected, abs=1e-4)

    right = int((expected[:, 0] < expected[:, 1]).sum())
    interval = binomtest(right, 80).proportion_ci(method="wilson")
    [row] = result.table("accuracy_by_condition").to_pylist()
    assert [row[name] for name in ("items", "accuracy", "low", "high")] == pytest.approx(
        [80, right / 80, *interval], abs=1e-4
    )


def test_a_tokenizers_own_start_does_not_replace_the_warm_up(tmp_path):
    words = tokenizers.Tokenizer(WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.post_processor = TemplateProcessing(single="<eos> $A", special_tokens=[("<eos>", 1)])
    words.save(str(path := tmp_path / "tokenizer.json"))
    model = export_model(random_lm(), tmp_path / "model", tokenizer=path)
    result = score(
        model, write_pairs(tmp_path / "a.csv", [("cat", "runs", "run")]), tmp_path / "db"
    )
    [(found,)] = query(result, "SELECT surprisal FROM surprisals WHERE variant = 'good'")
    assert found == pytest.approx(ending_surprisal(random_lm(), "cat", "runs"), abs=1e-5)


def test_swapping_the_labels_turns_accuracy_a_into_one_minus_a(lstm, tmp_path):
    pairs, accuracies = random_pairs(41), []
    for name, rows in (("kept", pairs), ("swapped", [(p, bad, good) for p, good, bad in pairs])):
        result = score(lstm, write_pairs(tmp_path / f"{name}.csv", rows), tmp_path / "run.duckdb")
        accuracies += result.table("accuracy_by_family")["accuracy"].to_pylist()
    assert 0 < accuracies[0] < 1
    assert sum(accuracies) == pytest.approx(1)


def test_the_tokens_surprisals_sum_to_the_sentences(lstm, tmp_path):
    variants = {"a": ["the cat", "", "near dogs", "runs", "."], "b": ["cats", "run"]}
    suite = write_syntaxgym(tmp_path / "suite.json", [variants], WHOLE)
    db = score(lstm, suite, tmp_path / "run.duckdb").db
    tokens = "SELECT region, token, surprisal FROM surprisals WHERE variant = 'a' ORDER BY position"
    regions, words, values = zip(*query(db, tokens), strict=True)
    assert (regions, " ".join(words)) == ((1, 1, 3, 3, 4, 5), "the cat near dogs runs .")
    ids = torch.tensor([2, 1, *map(WORDS.index, words)])
    logits = random_lm()(ids[None])[0, 1:-1]
    nats = torch.nn.functional.cross_entropy(logits, ids[2:], reduction="sum").item()
    assert sum(values) == pytest.approx(nats / math.log(2), abs=1e-4)


def test_a_unigram_models_filler_gap_interaction_is_zero(lstm, tmp_path):
    variants = {
        f"{filler}_{gap}": [word, "the dog", ending]
        for filler, word in (("what", "cats"), ("that", "near"))
        for gap, ending in (("gap", "runs"), ("full", "the cat runs"))
    }
    suite = write_syntaxgym(tmp_path / "gaps.json", [variants], INTERACTION)
    unigram, attentive = random_lm(), random_lm()
    unigram.decoder.weight.data.zero_()
    for weight in attentive.parameters():
        weight.data *= 5
    for name, module, is_zero in (("unigram", unigram, True), ("attentive", attentive, False)):
        model = export_model(module, tmp_path / name, tokenizer=WORDS)
        result = score(model, suite, tmp_path / f"{name}.duckdb")
        assert result.table("outcomes")["correct"].to_pylist() == [is_zero]


def test_what_cannot_be_scored_is_counted_apart(tmp_path, cli):
    model = export_model(random_lm(), tmp_path / "lm", tokenizer=WORDS, max_length=6, start="")
    rows = [
        *(("the cat", "purrs", "purr"), ("the cat", "runs", "purr"), ("the [b]fox", "runs", "run")),
        *(("cat " * 6, "runs", "run"), ("the cat", "runs", "runs near"), ("", "cats", "cat")),
        ("the cat", "runs", "runs"),
    ]
    db = tmp_path / "run.duckdb"
    status, output, _ = cli("score", model, write_pairs(tmp_path / "odd.csv", rows), "--db", db)
    assert query(db, "SELECT skipped FROM outcomes ORDER BY item_id") == [
        *[("out of vocabulary",)] * 2,
        *((None,), ("too long",), ("one form begins the other",)),
        *(("nothing precedes the first word",), (None,)),
    ]
    assert query(db, "SELECT correct FROM outcomes WHERE item_id = 6") == [(False,)]  # a tie
    counts = "SELECT items, out_of_vocabulary, other_skipped, with_unknown_words"
    assert query(db, f"{counts} FROM accuracy_by_condition") == [(2, 2, 3, 1)]
    assert status == 0
    assert "Not scored, out of vocabulary: 2." in output

    result = score(model, write_pairs(tmp_path / "none.csv", rows[:1]), db)
    [row] = result.table("accuracy_by_condition").to_pylist()
    assert (row["items"], row["accuracy"], row["low"], row["high"]) == (0, None, None, None)


def test_accuracy_by_attractors(planted_lstm, tmp_path, cli):
    rows = [
        "prefix,good,bad,attractors",
        *("The king,writes,write,0", "The kings near the ship,write,writes,1"),
        "The king near the ships,write,writes,1",
    ]
    (tmp_path / "own.csv").write_text("\n".join(rows))
    db = tmp_path / "run.duckdb"
    assert "By attractors" in cli("score", planted_lstm, tmp_path / "own.csv", "--db", db)[1]
    found = query(db, "SELECT attractors, items, accuracy FROM accuracy_by_attractors")
    assert found == [(0, 1, 1), (1, 2, 0.5)]


@pytest.mark.slow
@pytest.mark.parametrize("framed", [False, True], ids=["as gpt2", "with special tokens"])
def test_a_causal_transformer_gives_the_surprisals_of_transformers(framed, tmp_path):
    # The configuration's start token is an ordinary word. The tokenizer's is 0.
    module = tiny_model("gpt2", depth=1, bos_token_id=290, tie_word_embeddings=not framed)
    tokenizer = byte_pairs(framed)
    for each in (module, tokenizer):
        each.save_pretrained(tmp_path / "saved")
    model = export_model(f"hf:{tmp_path / 'saved'}", tmp_path / "model", max_length=40)
    texts = [("A river flows.", "A river flow."), ("The café is", "Those are"), ("a", "b")]
    lines = [json.dumps({"sentence_good": good, "sentence_bad": bad}) for good, bad in texts]
    (tmp_path / "blimp.jsonl").write_text("\n".join(lines))
    db = score(model, tmp_path / "blimp.jsonl", tmp_path / "run.duckdb").db

    def whole(text):
        return surprisals(module, [0], tokenizer.encode(text, add_special_tokens=False)).sum()

    margin = "sum(if(variant = 'bad', surprisal, -surprisal))"
    found = query(db, f"SELECT {margin} FROM surprisals GROUP BY item_id ORDER BY item_id")
    assert np.ravel(found) == pytest.approx([whole(b) - whole(g) for g, b in texts], abs=1e-3)

    # No space goes before these endings.
    endings = [("猫が", "走る", "走れ"), ("The owl", "'s barn", "'re barn")]
    rows = ["prefix,good,bad", *map(",".join, endings)]
    (tmp_path / "own.csv").write_text("\n".join(rows), "utf-8")
    db = score(model, tmp_path / "own.csv", tmp_path / "own.duckdb").db
    sums = "SELECT item_id, variant, sum(surprisal) FROM surprisals GROUP BY ALL ORDER BY 1, 2 DESC"
    expected = [whole(prefix + x) - whole(prefix) for prefix, *both in endings for x in both]
    assert [row[2] for row in query(db, sums)] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("tokenizer", "scored"),
    [
        (["<unk>", "猫が", "走る", "走れ"], ["走る", "走れ"]),
        (
            tokenizers.Tokenizer(
                BPE({"猫": 0, "が": 1, "走": 2, "る": 3, "飛": 4, "が走": 5}, [("が", "走")])
            ),
            ["が走る", "が飛る"],
        ),
    ],
    ids=["a word list gets a space", "a token that crosses into one ending"],
)
def test_both_endings_are_scored_from_one_place(tokenizer, scored):
    model = SimpleNamespace(tokenizer=read_tokenizer(tokenizer), max_length=9)
    good, bad = (text.removeprefix("が") for text in scored)
    asked = _ask(model, {"good": ("猫が", good), "bad": ("猫が", bad)}, PAIR, has_start=True)
    texts = ["".join(t.text for t in asked.tokens if t.variant == name) for name in ("good", "bad")]
    assert (texts, asked.skipped) == (scored, None)


def test_a_read_out_that_is_not_linear_or_not_causal_is_left_out(capsys):
    from unitgloss.export.sources.pytorch.read_out import predicts_words

    assert not predicts_words(tiny_model("gemma"))
    assert "more than one linear layer" in capsys.readouterr().err
    assert not predicts_words(tiny_model("bert", model="BertGenerationDecoder"))


def test_a_classifier_is_refused(tiny, tmp_path, cli):
    status, _, error = cli("score", tiny, "agreement", "--db", tmp_path / "run.duckdb")
    assert status == 2
    assert "does not predict the next word" in error
    assert not (tmp_path / "run.duckdb").exists()
