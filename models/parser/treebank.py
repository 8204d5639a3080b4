"""Reading Penn-style trees, and scoring parses against them."""

import gzip
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benepar.ptb_unescape import ptb_unescape
from nltk import Tree

from ...text.suites.treebank import NOT_WORDS

PUNCTUATION = {",", ".", ":", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP"}

Span = tuple[int, int]


@dataclass(frozen=True)
class Example:
    """A sentence and its tree, with the attributes that benepar's ChartParser reads."""

    tree: Tree

    @property
    def words(self) -> list[str]:
        return list(ptb_unescape(self.tree.leaves()))

    @property
    def space_after(self) -> list[bool]:
        return spaces_after(self.tree.leaves())

    def pos(self) -> list[tuple[str, str]]:
        return list(self.tree.pos())


def spaces_after(words: Sequence[str]) -> list[bool]:
    """True between all words, so that a word's subwords never depend on its neighbours."""
    return [True] * (len(words) - 1) + [False]


def read_treebank(*paths: Path) -> list[Example]:
    """Read gzipped files with one tree a line, dropping function tags and empty elements."""
    examples = []
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                tree = Tree.fromstring(line)
                top = _clean(tree if tree.label() in ("", "ROOT", "TOP") else [tree])
                if len(top) > 1 or (top and isinstance(top[0][0], str)):
                    top = [Tree("FRAG", top)]
                if top:
                    examples.append(Example(Tree("TOP", top)))
    return examples


def _clean(nodes: Iterable[Tree]) -> list[Tree]:
    kept = []
    for node in nodes:
        if not node or node.label() in NOT_WORDS:
            continue
        if isinstance(node[0], str):
            kept.append(node)
        elif children := _clean(node):
            kept.append(Tree(re.split("[-=]", node.label())[0] or "X", children))
    return kept


def spans_of(tree: Tree, start: int = 0) -> set[Span]:
    """Each constituent as (first word, one past its last word)."""
    spans = {(start, start + len(tree.leaves()))}
    for child in tree:
        if isinstance(child, Tree):
            spans |= spans_of(child, start)
            start += len(child.leaves())
    return spans


def unlabelled_f1(examples: Sequence[Example], parses: Iterable[Iterable[Span]]) -> float:
    """F1 over distinct spans of two or more words, without punctuation or the whole sentence."""
    matched = total = 0
    for example, parse in zip(examples, parses, strict=True):
        gold, found = _scored(example, spans_of(example.tree)), _scored(example, parse)
        matched += len(gold & found)
        total += len(gold) + len(found)
    return 2 * matched / max(total, 1)


def _scored(example: Example, spans: Iterable[Span]) -> set[Span]:
    words_before = [0]
    for _, tag in example.pos():
        words_before.append(words_before[-1] + (tag not in PUNCTUATION))
    shifted = {(words_before[start], words_before[end]) for start, end in spans}
    return {(start, end) for start, end in shifted if 2 <= end - start < words_before[-1]}
