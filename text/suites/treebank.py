"""Agreement items from Penn-style trees: a subject, and its verb at least three words later."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...common import UserError
from ...common.limits import DEEPEST_NESTING
from ..normalisation import normalise
from .inflection import NUMBER_OF_TAG, other_form
from .item import LETTERS, Item

FEWEST_BETWEEN = 3
NOT_WORDS = {"-NONE-", "CODE"}  # empty elements, and MASC's speaker markers
BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}

_TOKEN = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|\(\s*([^\s()]*)|\)")


@dataclass
class Node:
    label: str
    children: list["Node"] = field(default_factory=list)
    word: int | None = None  # a leaf's index in the sentence


def treebank_items(lines: Iterable[str], suite: str, source: str) -> Iterator[Item]:
    """Read agreement items from trees, which may span lines. Subjects are the NP-SBJ phrases."""
    stack, words, tags = [Node("")], list[str](), list[str]()
    for line, text in enumerate(lines, 1):
        for token in _TOKEN.finditer(normalise(text)):
            tag, word, label = token.groups()
            if word is not None:
                if tag not in NOT_WORDS:
                    stack[-1].children.append(Node(tag, word=len(words)))
                    words.append(BRACKETS.get(word, word))
                    tags.append(tag)
            elif label is not None:
                stack.append(Node(label))
                if len(stack) > DEEPEST_NESTING:
                    raise UserError(f"{source}, line {line}: a tree over {DEEPEST_NESTING} deep.")
            elif len(stack) == 1:
                raise UserError(f"{source}, line {line}: a bracket closes that was never opened.")
            elif len(stack) == 2:
                for subject, verb in _dependencies(stack.pop()):
                    if item := _item(words, tags, subject, verb, suite, source, line):
                        yield item
                words, tags = [], []
            else:
                stack[-2].children.append(stack.pop())
    if len(stack) > 1:
        raise UserError(f"{source} ends inside a tree: a bracket is never closed.")


def _dependencies(node: Node) -> Iterator[tuple[int, int]]:
    subject = next((each for each in node.children if each.label.startswith("NP-SBJ")), None)
    phrase = next((each for each in node.children if each.label == "VP"), None)
    if subject and phrase and (head := _head(subject)) is not None:
        verb = next((each for each in phrase.children if each.label in ("VBZ", "VBP")), None)
        if verb and verb.word is not None:
            yield head, verb.word
    for child in node.children:
        yield from _dependencies(child)


def _head(phrase: Node) -> int | None:
    """A phrase's head: its last noun, or the head of its first noun phrase. None if coordinated."""
    if any(child.label in ("CC", "CONJP") for child in phrase.children):
        return None
    if nouns := [child for child in phrase.children if child.label.startswith("NN")]:
        return nouns[-1].word
    return next((_head(child) for child in phrase.children if child.label.startswith("NP")), None)


def _item(
    words: list[str], tags: list[str], subject: int, verb: int, suite: str, source: str, line: int
) -> Item | None:
    number, good = NUMBER_OF_TAG[tags[verb]], words[verb]
    plain = good.isalpha() and good.islower() and good != "am"
    if not plain or verb - subject <= FEWEST_BETWEEN or NUMBER_OF_TAG.get(tags[subject]) != number:
        return None
    nouns = [tag for tag in tags[subject + 1 : verb] if tag in ("NN", "NNS")]
    return Item.pair(
        *("treebank", suite, LETTERS[number], " ".join(words[:verb])),
        *(good, other_form(good, number)),
        attractors=sum(tag != tags[subject] for tag in nouns),
        number=number,
        subject=subject,
        rest=" ".join(words[verb + 1 :]),
        tags=tuple(tags),
        source=source,
        line=line,
    )
