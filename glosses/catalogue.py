"""Choosing the terms that a corpus supports.

Each kind has a quota, filled with its commonest terms. So the memory of a job does not grow with
the corpus, and a unit's gloss does not depend on which other units are glossed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable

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
NEAR_CLASSES = 256  # the size of those that `near` may name
NEIGHBOURS = {1: (1024, 256, 96), 2: (256, 64, 0)}  # by distance: tokens, classes' size, parts
FIRST_FEW = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
LAST_FEW = (1, 2, 4, 8)

# A part or a class is no term if it is little more than one token: "ends with heir" is "their".
FEWEST_MEMBERS = {CLASS: 2} | dict.fromkeys(PARTS, 3)
LARGEST_SHARE = 0.8


def commonest_tokens(sites: Sites) -> Counter[str]:
    """The spellings that get a row in the table of tokens, commonest first, with their sites."""
    counts: Counter[str] = Counter()
    for token, count in zip(sites.tokens, np.bincount(sites.token).tolist(), strict=True):
        counts[token.spelling] += count
    return Counter(dict(counts.most_common(MOST_TOKENS)))


def choose_terms(sites: Sites, classes: Classes, causal: bool) -> Terms:
    """The terms for a corpus of which these are fitting sites. If `causal`, none looks ahead."""
    members: defaultdict[Trait, dict[str, int]] = defaultdict(dict)
    for token, count in zip(sites.tokens, np.bincount(sites.token).tolist(), strict=True):
        for trait in traits_of(token, classes):
            spellings = members[trait]
            spellings[token.spelling] = spellings.get(token.spelling, 0) + count
    counts = {trait: sum(spellings.values()) for trait, spellings in members.items()}

    # A token that has only one spelling needs no term beside that of its form.
    table = {
        spelling: form
        if len(members[form := (FORM, form_of(spelling))]) == 1
        else (EXACT, spelling)
        for spelling in commonest_tokens(sites)
    }
    ranked = sorted((x for x in counts if counts[x] >= FEWEST_SITES), key=lambda x: -counts[x])
    forms = {(FORM, form_of(spelling)) for spelling in table}
    parts = [trait for trait in ranked if trait[0] in PARTS and _is_varied(trait, members[trait])]
    wanted = {*table.values(), *forms, *_distinct(parts, members)[:MOST_PARTS]}
    wanted |= {x for x in ranked if x[0] == SHAPE or (x[0] == CLASS and _is_varied(x, members[x]))}
    usable = [trait for trait in ranked if trait in wanted]
    traits = usable + [trait for trait in table.values() if counts[trait] < FEWEST_SITES]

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


def _is_varied(trait: Trait, spellings: dict[str, int]) -> bool:
    if len(spellings) < FEWEST_MEMBERS[trait[0]]:
        return False
    forms: Counter[str] = Counter()
    for spelling, count in spellings.items():
        forms[form_of(spelling)] += count
    enough = len(forms) >= FEWEST_MEMBERS[trait[0]]
    return enough and max(forms.values()) <= LARGEST_SHARE * forms.total()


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

    def neighbours(distance: int, nearer_end: str) -> list[int]:
        most_tokens, size, most_parts = NEIGHBOURS[distance]
        return [
            *tokens(most_tokens),
            *commonest(usable, lambda kind, name: kind == CLASS and size_of(name) <= size),
            *commonest(usable, lambda kind, _: kind == SHAPE),
            *commonest(most_parts, lambda kind, _: kind == nearer_end),
        ]

    def around() -> list[int]:
        sized = commonest(
            usable, lambda kind, name: kind == CLASS and size_of(name) == NEAR_CLASSES
        )
        return [*tokens(MOST_NEAR), *sized]

    def pairs(relation: str) -> Integers:
        words = word_traits(sites.tokens, {trait: n for n, trait in enumerate(traits[:usable])})
        codes = pair_codes(words, sites, relation, len(traits))
        codes, counts = np.unique(codes[codes >= 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
        kept = np.sort(codes[order[counts[order] >= FEWEST_SITES]])
        return np.stack(np.divmod(kept, len(traits)), axis=1)

    context = {
        relations.FIRST: [few for few in FIRST_FEW if few < sites.counts.max()],
        relations.AFTER: neighbours(1, ENDS),
        relations.SECOND_AFTER: neighbours(2, ENDS),
        relations.ENDS_PAIR: pairs(relations.ENDS_PAIR),
        relations.SOON_AFTER: around(),
    }
    if not causal:
        context |= {
            relations.LAST: LAST_FEW,
            relations.BEFORE: neighbours(1, STARTS),
            relations.SECOND_BEFORE: neighbours(2, STARTS),
            relations.STARTS_PAIR: pairs(relations.STARTS_PAIR),
            relations.NEAR: around(),
        }
    return {name: np.array(values, np.int64) for name, values in context.items() if len(values)}
