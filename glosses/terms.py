"""Terms: the yes-or-no properties of a site from which glosses are made."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..common.arrays import Integers
from ..common.hashes import fingerprint
from .classes import Classes
from .sites import Sites, Token
from .traits import FORM, Trait, form_of, traits_of

FEWEST_SITES = 4  # of the fitting half, for a term to be used
NO_TERM = -1
REMEMBERED_TOKENS = 2**16  # whose traits are not worked out again for each shard

HERE = "here"
AFTER, SECOND_AFTER = "after", "2 after"
BEFORE, SECOND_BEFORE = "before", "2 before"
SOON_AFTER, BESIDE, NEAR = "soon after", "at or beside", "near"
OFFSETS = {  # where a term looks for its trait
    HERE: (0,),
    AFTER: (-1,),
    SECOND_AFTER: (-2,),
    BEFORE: (1,),
    SECOND_BEFORE: (2,),
    SOON_AFTER: tuple(range(-8, 0)),
    BESIDE: (-1, 0, 1),
    NEAR: tuple(range(-3, 4)),
}
ENDS_PAIR, STARTS_PAIR = "ends pair", "starts pair"  # the site and its neighbour are two tokens
FIRST, LAST = "first", "last"  # the site is among the first or last so many


class Term(NamedTuple):
    relation: str
    value: int  # the index of a trait, or of a pair's first; for a position, how many sites
    second: int = -1  # the index of a pair's second trait


@dataclass(frozen=True)
class Terms:
    """All the terms that a run's glosses may use.

    Term i, for each index i of `traits`, says that the site itself has that trait. The terms of
    `context` follow, a relation at a time.
    """

    traits: list[Trait]
    context: dict[str, Integers]  # for a relation, the values of its terms; of pairs, [terms, 2]
    classes: Classes
    names: list[str]  # how each trait is shown
    table: dict[str, int]  # for a token's spelling, the term that holds just where it stands
    usable: Integers  # the others are there only for the table

    def __len__(self) -> int:
        return len(self.traits) + sum(map(len, self.context.values()))

    @cached_property
    def listed(self) -> list[Term]:
        own = [Term(HERE, index) for index in range(len(self.traits))]
        return own + [
            Term(relation, *np.atleast_1d(value).tolist())
            for relation, values in self.context.items()
            for value in values
        ]

    @cached_property
    def hash(self) -> str:
        return fingerprint(json.dumps([self.traits, self.listed, self.classes]))

    def matrix(self, sites: Sites) -> sparse.csr_array:
        """X, as [sites, terms]: 1 where a term holds."""
        traits = self._traits_of(sites.tokens)
        return self._beside_context(traits[sites.token], traits, sites)

    def factors(self, sites: Sites) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two matrices whose product is X, of which the first has half as many entries.

        In place of the traits, it has a column for each distinct token.
        """
        traits = self._traits_of(sites.tokens)
        tokens = indicator(sites.token, len(sites.tokens) + 1)
        rest = sparse.eye_array(len(self) - len(self.traits), dtype=np.float32)
        return self._beside_context(tokens, traits, sites), sparse.block_diag([traits, rest], "csr")

    def _beside_context(
        self, first: sparse.csr_array, traits: sparse.csr_array, sites: Sites
    ) -> sparse.csr_array:
        words = word_traits(sites.tokens, self._numbers)
        blocks = [first]
        for relation, values in self.context.items():
            if relation in OFFSETS:
                chosen = traits[:, values]
                one, *others = (chosen[sites.neighbour(step)] for step in OFFSETS[relation])
                blocks.append(sum(others, one))
            elif relation in (FIRST, LAST):
                behind = sites.counts[sites.text] - 1 - sites.place
                place = sites.place if relation == FIRST else behind
                blocks.append(sparse.csr_array(place[:, None] < values))
            else:
                blocks.append(_pairs(words, sites, relation, values, len(self.traits)))
        matrix = sparse.hstack(blocks, format="csr", dtype=np.float32)
        matrix.data[:] = 1
        return matrix

    def _traits_of(self, tokens: Sequence[Token]) -> sparse.csr_array:
        rows = []
        for token in tokens:
            if (row := self._remembered.get(token)) is None:
                row = numbers_of(traits_of(token, self.classes), self._numbers)
                if len(self._remembered) < REMEMBERED_TOKENS:
                    self._remembered[token] = row
            rows.append(row)
        return trait_matrix(rows, len(self.traits))

    @cached_property
    def _remembered(self) -> dict[Token, tuple[int, ...]]:
        return {}

    @cached_property
    def _numbers(self) -> dict[Trait, int]:
        return {trait: number for number, trait in enumerate(self.traits)}


def indicator(columns: Integers, width: int) -> sparse.csr_array:
    """A matrix with a single 1 in each row, in the column given."""
    ones, edges = np.ones(len(columns), np.float32), np.arange(len(columns) + 1)
    return sparse.csr_array((ones, columns, edges), shape=(len(columns), width))


def numbers_of(traits: Sequence[Trait], numbers: dict[Trait, int]) -> tuple[int, ...]:
    """Those of the traits that have one."""
    return tuple([number for number in map(numbers.get, traits) if number is not None])


def trait_matrix(rows: Sequence[Sequence[int]], traits: int) -> sparse.csr_array:
    """[tokens + 1, traits], from each token's traits. The last row stands for no token."""
    edges = np.cumsum([0, *map(len, rows), 0], dtype=np.int32)
    columns = np.fromiter(chain.from_iterable(rows), np.int32, edges[-1])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, edges), shape=(len(rows) + 1, traits))


def word_traits(tokens: Sequence[Token], numbers: dict[Trait, int]) -> Integers:
    """The index of each token's form, or -1 if that is no trait; and then -1 for no token."""
    return np.array([*(numbers.get((FORM, form_of(x.spelling)), -1) for x in tokens), -1])


def pair_codes(words: Integers, sites: Sites, relation: str, traits: int) -> Integers:
    """A number for the two tokens that each site ends or starts, or -1 if either has no trait."""
    first = -1 if relation == ENDS_PAIR else 0
    left, right = words[sites.neighbour(first)], words[sites.neighbour(first + 1)]
    return np.where((left >= 0) & (right >= 0), left * traits + right, -1)


def _pairs(
    words: Integers, sites: Sites, relation: str, pairs: Integers, traits: int
) -> sparse.csr_array:
    """[sites, pairs]. The pairs are in increasing order."""
    known, codes = pairs @ [traits, 1], pair_codes(words, sites, relation, traits)
    rows = np.flatnonzero(np.isin(codes, known))
    cells = rows, np.searchsorted(known, codes[rows])
    return sparse.csr_array((np.ones(len(rows), np.float32), cells), shape=(len(sites), len(pairs)))
