"""Nonce sentences (Gulordava et al. 2018): the same grammar, with random content words."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .inflection import NUMBER_OF_TAG, other_form
from .item import BAD, GOOD, Item

ORIGINAL, NONCE = "original", "nonce"
CONTENT_TAGS = ("NN", "VB", "JJ", "RB", "CD")  # with their inflections, such as NNPS and VBD
FUNCTION_WORDS = {  # these have the same Penn tags as content words
    *("be", "am", "is", "are", "was", "were", "been", "being", "'m", "'s", "'re"),
    *("have", "has", "had", "having", "'ve", "'d", "do", "does", "did", "not", "n't"),
}


def with_nonce_items(items: Sequence[Item], count: int, seed: int) -> Iterator[Item]:
    """Each tagged item, and then `count` copies of it with other content words of the same tags."""
    rng, lexicon = random.Random(seed), _lexicon(items)
    for item in items:
        yield replace(item, condition=ORIGINAL)
        verb = len(item.prefix.split())
        for _ in range(count):
            words = [
                rng.choice(lexicon[tag]) if _is_content(word, tag) and tag in lexicon else word
                for word, tag in _tagged(item)
            ]
            prefix, good = " ".join(words[:verb]), words[verb]
            bad = other_form(good, NUMBER_OF_TAG[item.tags[verb]])
            variants: dict[str, tuple[str, ...]] = {GOOD: (prefix, good), BAD: (prefix, bad)}
            yield replace(
                item, condition=NONCE, variants=variants, rest=" ".join(words[verb + 1 :])
            )


def _lexicon(items: Sequence[Item]) -> dict[str, list[str]]:
    """The content words of each tag. A word counts only if it has that tag most of the time."""
    counts = Counter(
        (word if tag.startswith("NNP") else word.lower(), tag)
        for item in items
        for word, tag in _tagged(item)
        if _is_content(word, tag) and word.isalnum()
    )
    totals = Counter[str]()
    for (word, _), count in counts.items():
        totals[word] += count
    lexicon = defaultdict(list)
    for (word, tag), count in sorted(counts.items()):
        if 2 * count > totals[word]:
            lexicon[tag].append(word)
    return lexicon


def _tagged(item: Item) -> Iterator[tuple[str, str]]:
    return zip(f"{item.prefix} {item.good} {item.rest}".split(), item.tags, strict=True)


def _is_content(word: str, tag: str) -> bool:
    return tag.startswith(CONTENT_TAGS) and word.lower().replace("’", "'") not in FUNCTION_WORDS
