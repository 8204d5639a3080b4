"""The arithmetic language, and training recurrent networks."""

import ast
import random
from collections import Counter

import numpy as np
import pytest
import torch

from unitgloss.common import UserError
from unitgloss.export import export_model, load_module
from unitgloss.models import train_lm
from unitgloss.models.checkpoint import Checkpoint
from unitgloss.models.recurrent import language_model
from unitgloss.models.recurrent.language_model import Passages, sampled_loss
from unitgloss.models.recurrent.network import RecurrentNetwork
from unitgloss.models.recurrent.vocabulary import END_ID, RESERVED, encode
from unitgloss.serving.model import load_model
from unitgloss.text.arithmetic import STRATEGIES, TEST_LANGUAGES, TOKENS, expressions, value_of
from unitgloss.text.sentences import split_sentences
from unitgloss.text.tokenizers.words import word_tokenizer


def evaluate(node):
    if not isinstance(node, ast.BinOp):
        return ast.literal_eval(node)
    return evaluate(node.left) + (1 if isinstance(node.op, ast.Add) else -1) * evaluate(node.right)


@pytest.mark.parametrize("name", TEST_LANGUAGES)
def test_both_strategies_end_with_the_true_value_and_an_empty_stack(name):
    for tokens in expressions(name, 200, "test"):
        assert len(tokens) == 4 * int(name[1]) - 3
        value = evaluate(ast.parse(" ".join(tokens), mode="eval").body)
        assert value_of(tokens) == value
        for strategy in STRATEGIES.values():
            *_, last = strategy(tokens)
            assert (last.result, last.depth) == (value, 0)


def test_the_strategies_give_the_worked_example():
    tokens = "( 5 - ( ( 2 - 3 ) + 7 ) )".split()  # noqa: SIM905
    found = {
        name: ([s.result for s in steps(tokens)], "".join(" +-"[s.mode] for s in steps(tokens)))
        for name, steps in STRATEGIES.items()
    }
    assert found == {
        "cumulative": ([0, 5, 5, 5, 5, 3, 3, 6, 6, 6, -1, -1, -1], "++----++----+"),
        "recursive": ([0, 5, 5, 0, 0, 2, 2, -1, -1, -1, 6, -1, -1], "++-+++--+++-+"),
    }


def test_expressions_are_drawn_uniformly_and_branch_as_named():
    drawn = expressions("L4", 3000, "test")
    assert {token for each in drawn for token in each} == set(TOKENS)
    assert len(TOKENS) == 25
    trees = (ast.parse(" ".join(each), mode="eval").body for each in drawn)
    sizes = Counter(sum(isinstance(x, ast.Constant) for x in ast.walk(tree.left)) for tree in trees)
    assert sizes == pytest.approx({1: 1000, 2: 1000, 3: 1000}, rel=0.1)
    assert np.mean([value_of(each) ** 2 for each in drawn]) == pytest.approx(36.7 * 4, rel=0.1)
    assert all(each[:8] == ["("] * 8 for each in expressions("L9L", 20, "test"))
    assert all(each[-8:] == [")"] * 8 for each in expressions("L9R", 20, "test"))
    assert drawn == expressions("L4", 3000, "test") != expressions("L4", 3000, "training")


def test_running_text_is_cut_into_sentences():
    lines = [
        '<doc id="1" title="Cats">',
        'Dr. J. Doe has 2.5 cats, e.g. Tom. "Why?" Nobody knows! so there',
        "one . <eos> two . <eos>",
        "</doc>",
    ]
    assert list(split_sentences(lines)) == [
        *("Dr. J. Doe has 2.5 cats, e.g. Tom.", '"Why?"', "Nobody knows! so there"),
        *("one .", "two ."),
    ]


def test_the_tokenizer_reads_a_text_as_training_did():
    sentences = ["The cat's dog doesn't run.", "The <unk> café, the cat.", "Émile runs."]
    words, stream = encode(sentences, 3, kept={"café", "zebra"})
    assert words == [*RESERVED, ".", "The", "cat", "café"]
    tokenizer = word_tokenizer({word: index for index, word in enumerate(words)})
    text = f"<eos> {' <eos> '.join(sentences)} <eos>"
    assert tokenizer.encode([text], 99).ids.tolist() == stream.tolist()


def test_passages_predict_every_token_once():
    rng = np.random.default_rng(0)
    sentences = [[*rng.integers(2, 9, length), END_ID] for length in (*range(1, 60), 900, 3)]
    stream = np.concatenate([[END_ID], *sentences])
    passages, pairs = Passages(stream, "cpu"), Counter()
    for batch in passages.batches(4, rng):
        tokens, following, real = passages.take(batch)
        assert tokens.shape[1] <= 4 * language_model.PASSAGE
        pairs.update(zip(tokens[real].tolist(), following[real].tolist(), strict=True))
    assert pairs == Counter(zip(stream[:-1].tolist(), stream[1:].tolist(), strict=True))


def test_the_sampled_loss_is_least_at_the_true_distribution(monkeypatch):
    monkeypatch.setattr(language_model, "DRAWN_WORDS", 8)
    torch.manual_seed(0)
    frequencies = 1 / torch.arange(1.0, 201)
    frequencies /= frequencies.sum()
    module = RecurrentNetwork("srn", 200, 1, 1)
    module.bias.data = frequencies.log()
    for _ in range(300):
        targets = torch.multinomial(frequencies, 32, replacement=True)
        (sampled_loss(module, torch.zeros(32, 1), targets, frequencies) / 300).backward()
    # Frequent words take part more often, so without the correction they would be pushed down.
    assert abs(module.bias.grad[:10].sum()) < 0.03


@pytest.mark.slow
def test_a_language_model_learns_agreement_and_is_exported(tmp_path, cli):
    rng = random.Random(0)
    sentences = [
        f"The {rng.choice(['cat', 'dog'])}{s} of {rng.randrange(200)} run{'' if s else 's'}."
        for s in ("", "s") * 600
    ]
    (tmp_path / "text.txt").write_text("\n".join(map(" ".join, np.reshape(sentences, (-1, 4)))))
    options = ["--units=16", "--layers=1", "--words=9", "--batch-size=4", "--learning-rate=0.05"]
    command = [
        "train",
        "lm",
        tmp_path / "text.txt",
        *options,
        "--epochs=6",
        "--out",
        tmp_path / "c",
    ]
    status, printed, _ = cli(*command)
    assert status == 0
    assert 4 ** (1 / 7) * 0.95 < float(printed.split()[-1]) < 1.35  # a noun is all that is open
    assert cli(*command)[:2] == (0, printed)

    model = export_model(tmp_path / "c", tmp_path / "lm")
    ids = load_model(model).tokenizer.encode(["<eos> The cats of 7", "run runs"], 9).ids
    logits = load_module(model)(torch.tensor(ids[None, :5]))
    assert torch.equal(logits, Checkpoint.load(tmp_path / "c").module(torch.tensor(ids[None, :5])))
    assert logits[0, -1, ids[5]] > logits[0, -1, ids[6]] + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": "elman"}, "srn, gru or lstm"),
        ({"dropout": 1}, "--dropout"),
        ({"limit": 1}, "two or more"),
    ],
)
def test_training_refuses_what_cannot_work(options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train_lm(["One cat.", "Two cats."], tmp_path / "lm", **options)
    assert not (tmp_path / "lm").exists()
