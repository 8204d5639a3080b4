"""The built-in parser, its training, and the benepar library."""

import gzip
from copy import deepcopy
from functools import cache
from string import ascii_lowercase

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree

from support import small_corpus
from unitgloss.common import UserError
from unitgloss.concepts.candidates import find_candidates
from unitgloss.concepts.morphemes import load_morphemes
from unitgloss.concepts.parsers import builtin, load_parser
from unitgloss.concepts.parsers.builtin import BUNDLED, BuiltinParser
from unitgloss.concepts.parsers.chart import all_spans, best_trees
from unitgloss.concepts.words import split_sentences
from unitgloss.experiments.builtin_parser import score, sentence_of
from unitgloss.export.sources.pytorch.parser import export_parser
from unitgloss.models.parser.distillation import distil_parser
from unitgloss.models.parser.training import train_parser
from unitgloss.models.parser.treebank import Example, read_treebank, unlabelled_f1

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*arg_constraints"),
]

NOUNS, VERBS = ["dog", "cat", "man", "girl"], ["saw", "met", "fed"]
TREES = [
    f"(TOP (S (NP (DT the) {adjective} (NN {a})) (VP (VB {verb}) (NP (DT a) (NN {b}))) (. .)))"
    for a in NOUNS
    for b in NOUNS
    for verb in VERBS
    for adjective in ("", "(JJ old)")
]
EXAMPLES = [Example(Tree.fromstring(tree)) for tree in TREES]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A tiny one, with random weights."""
    folder = tmp_path_factory.mktemp("encoder")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", "the", "old", *NOUNS, *VERBS]
    vocabulary += [prefix + letter for prefix in ("", "##") for letter in ascii_lowercase]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    transformers.BertTokenizerFast(str(folder / "vocab.txt"), model_max_length=512).save_pretrained(
        folder
    )
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(vocabulary), intermediate_size=32, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def trained(encoder, tmp_path_factory):
    """A parser of a toy grammar."""
    parser, scores = train_parser(
        EXAMPLES[:80],
        EXAMPLES[80:90],
        EXAMPLES[90:],
        encoder=encoder,
        directory=tmp_path_factory.mktemp("teacher"),
        epochs=8,
    )
    assert max(scores) == 1
    return parser


@pytest.fixture(scope="module")
def library(trained, tmp_path_factory):
    """That parser in benepar's own format, which is a pickle."""
    path = tmp_path_factory.mktemp("benepar") / "model.pt"
    torch.save({"config": trained.config, "state_dict": trained.state_dict()}, path)
    return f"benepar:{path}"


def test_the_library_and_the_export_both_give_the_grammars_parses(trained, library, tmp_path):
    export_parser(trained, tmp_path)
    sentences = split_sentences("The old girl fed a dog. The cat saw a man.")
    expected = [{(0, 3), (4, 6), (3, 6), (0, 7)}, {(0, 2), (3, 5), (2, 5), (0, 6)}]
    assert load_parser(library).parse(sentences) == expected
    assert BuiltinParser(tmp_path).parse(sentences) == expected
    assert BuiltinParser(tmp_path).hash != load_parser("builtin").hash


def test_a_student_that_sees_no_tree_learns_its_teachers_grammar(trained, encoder, tmp_path):
    export_parser(trained, tmp_path / "teacher")
    teacher, words = BuiltinParser(tmp_path / "teacher"), [each.words for each in EXAMPLES]
    student, scores = distil_parser(
        lambda some: teacher.chart(sentence_of(some)),
        [*words[:40], ["alone"]],
        words[40:90],
        EXAMPLES[90:],
        encoder=encoder,
        directory=tmp_path,
        epochs=30,
    )
    export_parser(student, tmp_path)
    assert max(scores) == score(BuiltinParser(tmp_path), EXAMPLES[90:]) == 1


def test_the_export_gives_benepars_scores(trained, tmp_path):
    """With random weights, of which every one matters."""
    parser = deepcopy(trained)
    torch.manual_seed(0)
    for weight in parser.parameters():
        weight.data += torch.randn_like(weight) * weight.data.square().mean().sqrt().clamp(0.05)
    export_parser(parser, tmp_path)
    example = Example(Tree.fromstring("(TOP (S (DT the) (NN cab) (VB saw) (DT a) (NN dog) (. .)))"))
    starts, ends = all_spans(6)
    scores, _ = parser(parser.pad_encoded([parser.encode(example)]))
    expected = scores.detach()[0, starts, ends - 1, 1:].amax(-1).numpy()
    found = BuiltinParser(tmp_path).chart(*split_sentences("the cab saw a dog ."))
    assert np.abs(found - expected).max() < 0.1 * np.ptp(expected)


@pytest.mark.parametrize("name", ["builtin", "library"])
@pytest.mark.parametrize(
    "text",
    [
        " ".join(f"word{index}" for index in range(600)),
        " ".join(f"xqzjxqzjxqzjxqzjxqzj{index}" for index in range(60)),  # few words, many subwords
        "one " + "w" * 5000 + " two",
        "it ends in \u200b",
    ],
    ids=["many words", "many subwords", "one long word", "zero width"],
)
def test_no_sentence_is_dropped(name, text, library):
    parser = load_parser(library if name == "library" else name)
    [found] = find_candidates([text], parser, load_morphemes(), str.lower)
    in_phrases = {word for c, kind in found.items() if kind == "phrase" for word in c.split(" ")}
    assert in_phrases == set(text.split(" ")) <= set(found)


def test_a_missing_benepar_model_says_how_to_get_one():
    with pytest.raises(UserError, match=r"benepar\.download\('benepar_xx'\)"):
        load_parser("benepar:benepar_xx")


def best_of_all_trees(words, chart):
    scores = dict(zip(zip(*map(list, all_spans(words)), strict=True), chart, strict=True))

    @cache
    def trees(start, end):
        if end - start == 1:
            return [frozenset()]
        own = {(start, end)} if scores[start, end] > 0 or end - start == words else set()
        middles = range(start + 1, end)
        return [a | b | own for m in middles for a in trees(start, m) for b in trees(m, end)]

    return max(trees(0, words), key=lambda tree: sum(scores[span] for span in tree))


@given(st.lists(st.integers(1, 8), min_size=1, max_size=4), st.integers(0, 2**32))
def test_cky_finds_the_best_of_all_trees(lengths, seed):
    rng = np.random.default_rng(seed)
    charts = [rng.normal(size=n * (n - 1) // 2).astype(np.float32) for n in lengths]
    assert best_trees(lengths, charts) == list(map(best_of_all_trees, lengths, charts))


def test_a_parse_does_not_depend_on_the_other_sentences(monkeypatch):
    monkeypatch.setattr(builtin, "CHARTS_AT_ONCE", 7)
    sentences = [each for text in small_corpus(12) for each in split_sentences(text)]
    sentences += split_sentences("Alone")
    parser = load_parser("builtin")
    assert parser.parse(sentences) == [parser.parse([each])[0] for each in sentences]
    assert parser.parse([]) == []


def test_trees_lose_function_tags_and_empty_elements_and_f1_ignores_punctuation(tmp_path):
    tree = "( (S (NP-SBJ (-NONE- *)) (VP (VB Feed) (NP-1 (DT the) (NN cat)) (RB now)) (. .)))"
    (tmp_path / "a.gz").write_bytes(gzip.compress(tree.encode()))
    examples = read_treebank(tmp_path / "a.gz")
    assert [node.label() for node in examples[0].tree.subtrees()][:5] == [
        "TOP",
        "S",
        "VP",
        "VB",
        "NP",
    ]
    # Only "the cat" is scored. One parse has it and "the cat now .", which is wrong.
    assert unlabelled_f1(examples, [{(0, 5), (1, 3), (1, 5), (3, 5)}]) == pytest.approx(2 / 3)


def test_the_builtin_parser_is_at_most_25_megabytes():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) <= 25_000_000


def test_the_builtin_parser_scores_at_least_85(shared_data):
    examples = read_treebank(shared_data / "treebank" / "masc.test.ptb.gz")[:200]
    assert score(load_parser("builtin"), examples) >= 0.85
