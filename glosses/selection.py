"""Choosing each unit's terms, by forward selection for least squares.

It needs no activation, only their sums: XᵀX from `Gram`, and XᵀA for a block of units.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Doubles, Floats, Integers
from .gram import Gram
from .terms import FEWEST_SITES, HERE, NO_TERM, Terms
from .traits import FORM
from .wording import ease_of

MOST_TERMS = 30  # judging gives each a bit of one integer
RIDGE = 2.0  # in sites: a term with this many would keep half of its weight
SEARCHED = 768  # of a unit's best single terms
LONGEST_LIST = 8  # tokens
LIST_EASE = 0.6
LEAST_GAIN = 1e-4  # of a unit's variance: a term that explains less is left out


class Rules(NamedTuple):
    """The glosses of some units, as numbers."""

    members: Integers
    """[units, ranks, LONGEST_LIST]: the term at each rank, or the terms of a list; then NO_TERM."""

    weights: Doubles
    """[units, prefixes, ranks]: those of the gloss that ends at each rank."""


class Selector:
    """What the fitting half says of the terms. It serves every unit."""

    def __init__(self, terms: Terms, gram: Gram, sites: int) -> None:
        self._usable, self._gram, self._sites = terms.usable, gram, sites
        every = np.arange(len(terms.usable))
        self._counts = gram.between(every, every).astype(np.float64)
        listed = [terms.listed[index] for index in terms.usable]
        common = self._counts >= FEWEST_SITES
        self._ease = np.array([ease_of(term, terms) for term in listed]) * common
        tokens = [x.relation == HERE and terms.traits[x.value][0] == FORM for x in listed]
        self._tokens = np.flatnonzero(common & np.array(tokens, bool))

    def select(self, sums: Floats, means: Doubles, variances: Doubles, ranks: int) -> Rules:
        """Up to `ranks` terms for each unit. `sums` is XᵀA, as [terms, units].

        Each step adds the term whose part that is new would lower the error most.
        """
        units = np.arange(len(means))
        members = np.full((len(units), ranks, LONGEST_LIST), NO_TERM)
        if not len(self._usable):
            return Rules(members, np.zeros((len(units), ranks, ranks)))
        pool = self._pool(sums[self._usable].T - np.outer(means, self._counts))
        covariances, spreads = pool.covariances.copy(), self._spread(pool.counts)
        least = LEAST_GAIN * variances * self._sites

        # A Cholesky factor, which grows by a row at each step: every candidate's coordinates along
        # the directions that the chosen terms span.
        factor = np.zeros((len(units), ranks, covariances.shape[1]))
        chosen = np.zeros((len(units), ranks), np.int64)
        going = variances > 0
        for rank in range(ranks):
            gains = covariances**2 / (spreads + RIDGE) * pool.ease * (spreads > 0.1)
            best = chosen[:, rank] = gains.argmax(axis=1)
            if not (going := going & (gains[units, best] > least)).any():
                break
            members[going, rank] = pool.members_of(best)[going]
            row = self._together(pool, best)
            row -= np.einsum("uk,ukc->uc", factor[units, :rank, best], factor[:, :rank])
            scale = going / np.sqrt(spreads[units, best].clip(0.1))
            row *= scale[:, None]
            factor[:, rank] = row
            covariances -= row * (covariances[units, best] * scale)[:, None]
            spreads -= row**2

        used = members[:, :, 0] != NO_TERM
        factor = np.take_along_axis(factor, chosen[:, None], axis=2) * used[:, None]
        targets = np.take_along_axis(pool.covariances, chosen, axis=1) * used
        weights = _ridge_weights(factor.transpose(0, 2, 1) @ factor, targets)
        return Rules(np.where(members == NO_TERM, NO_TERM, self._usable[members]), weights)

    def _spread(self, counts: Doubles) -> Doubles:
        """The sum of squares about its mean of a term that holds at so many sites."""
        return counts - counts**2 / self._sites

    def _pool(self, covariances: Doubles) -> "_Pool":
        gains = covariances**2 * (self._ease / (self._spread(self._counts) + RIDGE))
        searched = min(SEARCHED, gains.shape[1])
        singles = np.sort(np.argpartition(gains, -searched, axis=1)[:, -searched:], axis=1)
        lists = self._lists(covariances, gains)
        inside = lists != NO_TERM
        of_lists = (np.take_along_axis(covariances, lists, axis=1) * inside).sum(axis=1)
        return _Pool(
            singles,
            lists,
            np.column_stack([np.take_along_axis(covariances, singles, axis=1), of_lists]),
            np.column_stack([self._counts[singles], (self._counts[lists] * inside).sum(axis=1)]),
            np.column_stack([self._ease[singles], LIST_EASE * (inside.sum(axis=1) > 1)]),
        )

    def _lists(self, covariances: Doubles, gains: Doubles) -> Integers:
        """For each unit, the few tokens that predict it best when they share one weight."""
        lists = np.full((len(covariances), LONGEST_LIST), NO_TERM)
        if not (most := min(4 * LONGEST_LIST, len(self._tokens))):
            return lists
        raising = (gains * (covariances > 0))[:, self._tokens]
        tokens = self._tokens[np.sort(np.argpartition(raising, -most, axis=1)[:, -most:], axis=1)]
        covariances, counts = np.take_along_axis(covariances, tokens, axis=1), self._counts[tokens]
        units = np.arange(len(lists))
        covariance, count, gain = np.zeros((3, len(lists), 1))
        free = covariances > 0
        for place in range(LONGEST_LIST):
            longer = (covariance + covariances) ** 2 / (self._spread(count + counts) + RIDGE) * free
            best = longer.argmax(axis=1)
            better = longer[units, best] > gain[:, 0]
            lists[better, place] = tokens[units, best][better]
            free[units, best] = False
            free &= better[:, None]
            covariance = covariance + covariances[units, best, None]
            count, gain = count + counts[units, best, None], longer[units, best, None]
        return lists

    def _together(self, pool: "_Pool", best: Integers) -> Doubles:
        """[units, candidates]: the centred products of each unit's `best` with its candidates."""
        members = pool.members_of(best)
        terms = np.column_stack([pool.singles, pool.lists.clip(0)])
        counts = self._gram.between(members[:, :1].clip(0), terms).astype(np.float64)
        for column in members.T[1:]:  # no two tokens of a list hold at one site, so counts add up
            rows = np.flatnonzero(column != NO_TERM)
            counts[rows] += self._gram.between(column[rows, None], terms[rows])
        last = pool.singles.shape[1]
        counts[:, last] = (counts[:, last:] * (pool.lists != NO_TERM)).sum(axis=1)
        own = np.take_along_axis(pool.counts, best[:, None], axis=1)
        return counts[:, : last + 1] - own / self._sites * pool.counts


class _Pool(NamedTuple):
    """Each unit's candidates: its best single terms, and then its list of tokens."""

    singles: Integers  # [units, candidates - 1]
    lists: Integers  # [units, LONGEST_LIST]
    covariances: Doubles  # [units, candidates], as are the rest: summed over sites, with the unit
    counts: Doubles
    ease: Doubles

    def members_of(self, candidates: Integers) -> Integers:
        """[units, LONGEST_LIST]: the terms of one candidate of each unit."""
        members = self.lists.copy()
        single: NDArray[np.bool_] = candidates < self.singles.shape[1]
        members[single] = NO_TERM
        members[single, 0] = self.singles[single, candidates[single]]
        return members


def _ridge_weights(products: Doubles, targets: Doubles) -> Doubles:
    """Solve the normal equations of every prefix: [units, prefixes, ranks]."""
    ranks = targets.shape[1]
    inverse = np.linalg.inv(np.linalg.cholesky(products + RIDGE * np.eye(ranks)))
    # The factor of a prefix is a corner of the whole one, and so is its inverse.
    return np.cumsum(inverse * (inverse @ targets[:, :, None]), axis=1)
