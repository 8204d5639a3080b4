"""Choosing the terms that a corpus supports.

Each kind has a quota, filled with its commonest terms. So the memory of a job does not grow with
the corpus, and no unit's activations decide which terms another may use.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from ..common.arrays import Integers
from . import terms as relations
from .classes import Classes, size_of
from .sites import Sites
from .terms import FEWEST_SITES, Terms, pair_codes, word_traits
from .traits import CLASS, ENDS, EXACT, FORM, PARTS, SHAPE, STARTS, Trait, form_of, traits_of
from .wording import name_of

MOST_TOKENS = 8192
MOST_PARTS = 2560
MOST_PAIRS = 1024
MOST_NEAR = 512
MOST_ADJACENT, MOST_SECOND = 1024, 256  # tokens that may be named 1 and 2 places away
MOST_INITIALS = 64  # beginnings of the next word
FIRST_FEW = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
LAST_FEW = (1, 2, 4, 8)

# A part or a class is no term if it is little more than one token: "ends with heir" is "their".
FEWEST_MEMBERS = {CLASS: 2} | dict.fromkeys(PARTS, 3)
LEAST_OF_OTHERS = 0.2  # the share of its sites that its commonest token must leave


def commonest_tokens(sites: Sites) -> Counter[str]:
    """The spellings that get a row in the table of tokens, commonest first, with their sites."""
    counts: Counter[str] = Counter()
    for token, count in zip(sites.tokens, np.bincount(sites.token).tolist(), strict=True):
        counts[token.spelling] += count
    return Counter(dict(counts.most_common(MOST_TOKENS)))


def choose_terms(sites: Sites, classes: Classes, causal: bool, sampled: bool = False) -> Terms:
    """The terms for a corpus with these fitting sites, which may be `sampled` from more.

    If `causal`, no term looks ahead.
    """
    members = _members(sites, classes)
    counts = {trait: sum(spellings.values()) for trait, spellings in members.items()}

    # A token that has only one spelling needs no term beside that of its form.
    forms = {spelling: (FORM, form_of(spelling)) for spelling in commonest_tokens(sites)}
    table = {x: form if len(members[form]) == 1 else (EXACT, x) for x, form in forms.items()}
    ranked = sorted((x for x in counts if counts[x] >= FEWEST_SITES), key=lambda x: -counts[x])
    varied = [x for x in ranked if x[0] in FEWEST_MEMBERS and _is_varied(x, members[x])]
    parts = _distinct([trait for trait in varied if trait[0] in PARTS], members)
    wanted = {*table.values(), *forms.values(), *parts[:MOST_PARTS]}
    wanted |= {x for x in varied if x[0] == CLASS} | {x for x in ranked if x[0] == SHAPE}
    usable = [trait for trait in ranked if trait in wanted]
    if sampled and any(spelling != form for spelling, (_, form) in forms.items()):
        table = {x: (EXACT, x) for x in table}  # the other sites may have other spellings
    unused = set(table.values()).difference(usable)
    traits = usable + [trait for trait in table.values() if trait in unused]

    context = _context(sites, traits, len(usable), causal)
    numbers = {trait: number for number, trait in enumerate(traits)}
    in_context = len(traits) + np.arange(sum(map(len, context.values())))
    return Terms(
        traits,
        context,
        classes,
        names=[name_of(trait, members[trait]) for trait in traits],
        table={spelling: numbers[trait] for spelling, trait in table.items()},
        usable=np.concatenate([np.arange(len(usable)), in_context]),
    )


def _members(sites: Sites, classes: Classes) -> dict[Trait, dict[str, int]]:
    """For each trait that might become a term, the spellings that have it, with their sites.

    Of the parts, those are the ones that the most tokens have.
    """
    traits = [traits_of(token, classes) for token in sites.tokens]
    tokens = Counter(chain.from_iterable(traits))
    parts = heapq.nlargest(
        2 * MOST_PARTS, (x for x in tokens if x[0] in PARTS), key=tokens.__getitem__
    )
    common = [[(EXACT, x), (FORM, form_of(x))] for x in commonest_tokens(sites)]
    others = (trait for trait in tokens if trait[0] in (CLASS, SHAPE))
    members: dict[Trait, dict[str, int]] = {trait: {} for trait in chain(*common, others, parts)}
    for token, own, count in zip(
        sites.tokens, traits, np.bincount(sites.token).tolist(), strict=True
    ):
        for spellings in map(members.get, own):
            if spellings is not None:
                spellings[token.spelling] = spellings.get(token.spelling, 0) + count
    return members


def _is_varied(trait: Trait, spellings: dict[str, int]) -> bool:
    commonest = form_of(max(spellings, key=spellings.__getitem__))
    others = [count for spelling, count in spellings.items() if form_of(spelling) != commonest]
    enough = len(others) + 1 >= FEWEST_MEMBERS[trait[0]]
    return enough and sum(others) >= LEAST_OF_OTHERS * sum(spellings.values())


def _distinct(parts: list[Trait], members: dict[Trait, dict[str, int]]) -> list[Trait]:
    """Of parts that are in the same tokens, the one that says most: "ends with ship", not "hip"."""
    best: dict[frozenset[str], Trait] = {}
    for part in sorted(parts, key=lambda part: (part[0] in (STARTS, ENDS), len(part[1]))):
        best[frozenset(members[part])] = part
    kept = set(best.values())
    return [part for part in parts if part in kept]


def _context(sites: Sites, traits: list[Trait], usable: int, causal: bool) -> dict[str, Integers]:
    """The first `usable` traits are common enough for a term, and are in order of their count."""

    def commonest(most: int, wanted: Callable[[str, str], bool]) -> list[int]:
        return [index for index, trait in enumerate(traits[:usable]) if wanted(*trait)][:most]

    def tokens(most: int) -> list[int]:
        return commonest(most, lambda kind, _: kind == FORM)

    def classes(*sizes: int) -> list[int]:
        return commonest(usable, lambda kind, name: kind == CLASS and size_of(name) in sizes)

    def pairs(relation: str) -> Integers:
        words = word_traits(sites.tokens, {trait: n for n, trait in enumerate(traits[:usable])})
        codes = pair_codes(words, sites, relation, len(traits))
        codes, counts = np.unique(codes[codes >= 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
        kept = np.sort(codes[order[counts[order] >= FEWEST_SITES]])
        return np.stack(np.divmod(kept, len(traits)), axis=1)

    shapes = commonest(usable, lambda kind, _: kind == SHAPE)
    adjacent = [*tokens(MOST_ADJACENT), *classes(16, 64, 256), *shapes]
    second = [*tokens(MOST_SECOND), *classes(64)]
    near = [*tokens(MOST_NEAR), *classes(256)]
    context: dict[str, Sequence[int] | Integers] = {
        relations.FIRST: [few for few in FIRST_FEW if few < sites.counts.max()],
        relations.AFTER: adjacent,
        relations.SECOND_AFTER: second,
        relations.ENDS_PAIR: pairs(relations.ENDS_PAIR),
        relations.SOON_AFTER: near if causal else tokens(MOST_NEAR),
    }
    if not causal:
        initials = commonest(MOST_INITIALS, lambda kind, part: kind == STARTS and len(part) == 1)
        context |= {
            relations.LAST: LAST_FEW,
            relations.BEFORE: [*adjacent, *initials],
            relations.SECOND_BEFORE: second,
            relations.STARTS_PAIR: pairs(relations.STARTS_PAIR),
            relations.BESIDE: near,
            relations.NEAR: near,
        }
    return {name: np.array(values, np.int64) for name, values in context.items() if len(values)}
