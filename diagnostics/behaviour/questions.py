"""Turning test items into tokens for a language model, and its surprisals into outcomes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...common import UserError
from ...serving.model import NEXT_WORD, Model
from ...text.suites import Item
from ...text.suites.formulas import Region, parse_formula
from ...text.suites.item import BAD, GOOD, PAIR, join_regions
from ...text.tokenizers import Tokenizer
from .prefixes import ROOT, PrefixTree

OUT_OF_VOCABULARY, TOO_LONG = "out of vocabulary", "too long"
NESTED = "one form begins the other"  # so the shorter is likelier, whatever the model knows
NO_CONTEXT = "nothing precedes the first word"

EVERY_TOKEN = 2**31

VARIANTS = pa.list_(pa.struct([("name", pa.string()), ("regions", pa.list_(pa.string()))]))
ITEMS = pa.schema(
    [(name, pa.string()) for name in ("family", "suite", "condition", "formula", "source")]
    + [("attractors", pa.int32()), ("line", pa.int64())]
)


class Token(NamedTuple):
    """A token whose surprisal a formula needs."""

    variant: str
    region: int
    position: int  # in its sentence
    text: str


Sentence = tuple[list[int], list[Token]]  # its ids, and the same tokens described


class Question(NamedTuple):
    ids: dict[str, list[int]]  # of each variant, up to its last needed token
    tokens: list[Token]
    skipped: str | None
    unknown_words: bool


def item_table(items: Sequence[Item]) -> pa.Table:
    columns = {name: [getattr(item, name) for item in items] for name in ITEMS.names}
    variants = pa.array([list(item.variants.items()) for item in items], VARIANTS)
    table = pa.table(columns, ITEMS).append_column("variants", variants)
    return table.append_column("item_id", pa.array(np.arange(len(items))))


def require_language_model(model: Model) -> None:
    if NEXT_WORD not in model.task_outputs:
        raise UserError(
            f"{model.name} does not predict the next word. Give a model from `unitgloss train lm`, "
            "or export a recurrent or Hugging Face causal language model."
        )


class Questions:
    """The sentences of some rows of `test_items` as one tree, each after the model's `start`."""

    def __init__(self, model: Model, rows: pa.Table, start: Sequence[int]) -> None:
        formulas = rows["formula"].to_pylist()
        variants = [
            {each["name"]: each["regions"] for each in item}
            for item in rows["variants"].to_pylist()
        ]
        self.asked = [
            _ask(model, *item, bool(start)) for item in zip(variants, formulas, strict=True)
        ]
        kept = [(index, each) for index, each in enumerate(self.asked) if each.skipped is None]
        sentences = {(index, name): ids for index, each in kept for name, ids in each.ids.items()}
        self.tree, paths = PrefixTree.of([[*start, *ids] for ids in sentences.values()])
        path_of = {key: path[len(start) :] for key, path in zip(sentences, paths, strict=True)}
        needed = [(index, token) for index, each in kept for token in each.tokens]
        nodes = [path_of[index, token.variant][token.position] for index, token in needed]
        self.nodes = np.array(nodes, np.int64)  # of the tokens of each item that is not skipped
        self.wanted = np.unique(self.nodes)
        self.needs_softmax = any(
            formulas[index] != PAIR or not _are_rivals(each) for index, each in kept
        )
        self._plan_sums(kept, formulas, path_of)

    def judge(self, surprisals: NDArray[np.float64], margin: bool = False) -> NDArray[Any]:
        """Whether each item is correct, [..., items], from surprisals [..., nodes]. Or its
        `margin`: by how many bits it is correct. A skipped item gets 0.

        The root's surprisal must be 0.
        """
        correct = np.zeros((*surprisals.shape[:-1], len(self.asked)), float if margin else bool)
        sums = np.add.reduceat(surprisals[..., self._members], self._firsts, axis=-1)
        for formula, slots in self._slots.items():
            values = {region: sums[..., places] for region, places in slots.items()}
            correct[..., self._items[formula]] = parse_formula(formula).evaluate(values, margin)
        return correct

    def _plan_sums(
        self,
        kept: list[tuple[int, Question]],
        formulas: list[str],
        paths: dict[tuple[int, str], list[int]],
    ) -> None:
        """Give each region that a formula uses a slot, in which its surprisals are summed."""
        self._slots: dict[str, dict[Region, list[int]]] = defaultdict(dict)
        self._items: dict[str, list[int]] = defaultdict(list)
        members: list[list[int]] = []
        for index, each in kept:
            self._items[formulas[index]].append(index)
            for region in parse_formula(formulas[index]).regions:
                path = paths[index, region.variant]
                self._slots[formulas[index]].setdefault(region, []).append(len(members))
                members.append([path[t.position] for t in each.tokens if _holds(region, t)])
        self._members = np.array([node for each in members for node in each or [ROOT]], np.int64)
        self._firsts = np.cumsum([0, *(len(each) or 1 for each in members)])[:-1]


def _ask(model: Model, variants: Mapping[str, Any], formula: str, has_start: bool) -> Question:
    tokenizer, regions = model.tokenizer, parse_formula(formula).regions
    ids, tokens, too_long = {}, [], False
    names = sorted({region.variant for region in regions})
    sentences = {name: _tokenize(tokenizer, name, variants[name]) for name in names}
    if formula == PAIR:
        sentences = _after_shared_tokens(sentences)
    for name, (every, own) in sentences.items():
        own = [token for token in own if any(_holds(region, token) for region in regions)]
        ids[name] = every[: own[-1].position + 1 if own else 0]
        tokens += own
        too_long |= len(ids[name]) > model.max_length
    shorter, longer = sorted((ids.get(GOOD, []), ids.get(BAD, [])), key=len)
    reasons = {
        OUT_OF_VOCABULARY: any(ids[t.variant][t.position] == tokenizer.unknown for t in tokens),
        TOO_LONG: too_long,
        NESTED: formula == PAIR and shorter != longer and longer[: len(shorter)] == shorter,
        NO_CONTEXT: not has_start and any(token.position == 0 for token in tokens),
    }
    skipped = next((reason for reason, holds in reasons.items() if holds), None)
    return Question(ids, tokens, skipped, any(tokenizer.unknown in each for each in ids.values()))


def _tokenize(tokenizer: Tokenizer, variant: str, regions: Sequence[str]) -> Sentence:
    """A token belongs to the region in which it ends."""

    def read(text: str, ends: list[int]) -> Sentence:
        return tokenizer.encode([text], EVERY_TOKEN).ids.tolist(), [
            Token(variant, bisect_left(ends, end) + 1, position, text[begin:end].strip())
            for position, (begin, end) in enumerate(tokenizer.spans(text, EVERY_TOKEN).tolist())
        ]

    def unknown_characters(sentence: Sentence) -> int:
        ids, tokens = sentence
        return sum(len(token.text) for token in tokens if ids[token.position] == tokenizer.unknown)

    # A word list needs the spaces even where the language has none, or it finds no words.
    joined = dict(join_regions(regions, spaced) for spaced in (False, True))
    return min(starmap(read, joined.items()), key=unknown_characters)


def _after_shared_tokens(pair: dict[str, Sentence]) -> dict[str, Sentence]:
    """Start both endings of a minimal pair at one position.

    With no space after the prefix, a token can hold the end of the prefix and the start of one
    ending. The other ending must then be scored from there too.
    """
    start = min(sum(token.region == 1 for token in tokens) for _, tokens in pair.values())
    return {
        name: (ids, [*tokens[:start], *(token._replace(region=2) for token in tokens[start:])])
        for name, (ids, tokens) in pair.items()
    }


def _holds(region: Region, token: Token) -> bool:
    return region.variant == token.variant and region.number in (None, token.region)


def _are_rivals(pair: Question) -> bool:
    """Whether the pair differs only in its last token, so that comparing two logits decides it."""
    variants = [token.variant for token in pair.tokens]
    return variants == [BAD, GOOD] and pair.ids[GOOD][:-1] == pair.ids[BAD][:-1]
