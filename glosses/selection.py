"""Choosing each unit's terms, by forward selection for least squares.

It needs no activation, only their sums: XᵀX from `Gram`, and XᵀA for a block of units.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Doubles, Floats, Integers
from .gram import Gram
from .terms import AFTER, BEFORE, FEWEST_SITES, HERE, NO_TERM, Terms
from .traits import FORM
from .wording import ease_of

MOST_TERMS = 30  # judging gives each a bit of one integer
RIDGE = 2.0  # in sites: a term with this many would keep half of its weight
SEARCHED = 768  # of a unit's best single terms
LONGEST_LIST = 8  # tokens
LISTED = (HERE, AFTER, BEFORE)  # the relations that may name a list of tokens
LIST_EASE = 0.6
LIST_DEVIATIONS = 1.0  # a token of a list must raise the unit by this many standard deviations
LEAST_SPREAD = 0.1  # in sites: a term with less that is new is a sum of the chosen ones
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
        self._spreads = self._counts - self._counts**2 / sites  # sums of squares about the mean
        listed = [terms.listed[index] for index in terms.usable]
        common = self._counts >= FEWEST_SITES
        self._ease = np.array([ease_of(term, terms) for term in listed]) * common
        tokens = [x.relation in LISTED and terms.traits[x.value][0] == FORM for x in listed]
        relations = np.array([term.relation for term in listed])
        # With no list to look ahead with, a causal model has a second one for the site itself.
        kinds = LISTED if BEFORE in terms.context else (HERE, AFTER, HERE)
        self._listable = [common & tokens & (relations == each) for each in kinds if listed]

    def select(
        self,
        sums: Floats,
        means: Doubles,
        variances: Doubles,
        ranks: int,
        least: Doubles | float = 0,
    ) -> Rules:
        """Up to `ranks` terms for each unit. `sums` is XᵀA, as [terms, units].

        Each step adds the term, or the list, that would lower the remaining error most, if it
        lowers the sum of squares by more than `least`.
        """
        count, units = len(means), np.arange(len(means))[:, None]
        if not len(self._usable):
            members = np.full((count, ranks, LONGEST_LIST), NO_TERM)
            return Rules(members, np.zeros((count, ranks, ranks)))
        covariances = sums[self._usable].T - np.outer(means, self._counts)
        pool = _largest(covariances**2 * (self._ease / (self._spreads + RIDGE)), SEARCHED)
        return self._forward(
            pool, covariances[units, pool], self._spreads[pool], variances, ranks, least
        )

    def _forward(
        self,
        pool: Integers,
        covariances: Doubles,
        spreads: Doubles,
        variances: Doubles,
        ranks: int,
        least: Doubles | float,
    ) -> Rules:
        """The first three are [units, candidates]. The second and third are changed, so that they
        describe the part of each candidate that the chosen terms do not yet account for."""
        count, units = len(pool), np.arange(len(pool))[:, None]
        members = np.full((count, ranks, LONGEST_LIST), NO_TERM)
        ease, listable = self._ease[pool], [each[pool] for each in self._listable]
        deviations = np.sqrt(variances)[:, None]

        # Each step adds a direction at right angles to the earlier ones, as in a QR decomposition.
        along = np.zeros((count, ranks, pool.shape[1]))  # the candidates, along each direction
        chosen_along, unit_along = np.zeros((count, ranks, ranks)), np.zeros((count, ranks))
        least = np.where(variances > 0, LEAST_GAIN * variances * self._sites, np.inf).clip(least)
        for rank in range(ranks):
            gains = covariances**2 / (spreads + RIDGE) * (spreads > LEAST_SPREAD)
            chosen = np.full((count, LONGEST_LIST), NO_TERM)
            chosen[:, 0], gain = (gains * ease).argmax(axis=1), (gains * ease).max(axis=1)
            raising = gains * (covariances > LIST_DEVIATIONS * deviations * spreads)
            for allowed in listable:
                tokens, together = _best_list(raising * allowed, covariances, spreads)
                better = together * LIST_EASE > gain
                chosen[better], gain[better] = tokens[better], together[better] * LIST_EASE
            chosen[gain <= least] = NO_TERM
            if not (inside := chosen != NO_TERM).any():
                break
            is_list = inside[:, 1].copy()
            for allowed in listable:  # a list uses up the first of its kind that is left
                spent = is_list & allowed[units[:, 0], chosen[:, 0]]
                allowed[spent], is_list[spent] = False, False
            members[:, rank] = np.where(inside, self._usable[pool[units, chosen]], NO_TERM)

            # No two tokens of a list hold at one site, so the list is the sum of its members.
            earlier = np.einsum("umk,um->uk", along[units, :rank, chosen], inside)
            row = self._products(pool, chosen) - np.einsum("uk,ukc->uc", earlier, along[:, :rank])
            length = np.sqrt((row[units, chosen] * inside).sum(axis=1).clip(LEAST_SPREAD))
            along[:, rank] = row = row / length[:, None]
            chosen_along[:, :rank, rank], chosen_along[:, rank, rank] = (
                earlier,
                length * inside[:, 0],
            )
            unit_along[:, rank] = (covariances[units, chosen] * inside).sum(axis=1) / length
            covariances -= row * unit_along[:, rank, None]
            spreads -= row**2
        transposed = chosen_along.transpose(0, 2, 1)
        return Rules(
            members, _ridge_weights(transposed @ chosen_along, transposed @ unit_along[:, :, None])
        )

    def _products(self, pool: Integers, chosen: Integers) -> Doubles:
        """[units, candidates]: centred XᵀX, between each unit's `chosen` and its candidates."""
        products = np.zeros(pool.shape)
        for column in chosen.T:
            units = np.flatnonzero(column != NO_TERM)
            term, others = pool[units, column[units], None], pool[units]
            expected = self._counts[term] / self._sites * self._counts[others]
            products[units] += self._gram.between(term, others) - expected
        return products


def _best_list(gains: Doubles, covariances: Doubles, spreads: Doubles) -> tuple[Integers, Doubles]:
    """Each unit's few candidates that do best with one weight between them, and their gain.

    Only those with a gain of their own are tried. The gain is 0 unless there are several.
    """
    units = np.arange(len(gains))[:, None]
    tried = _largest(gains, LONGEST_LIST)
    covariances, spreads = covariances[units, tried], spreads[units, tried]
    means = np.where(gains[units, tried] > 0, covariances / (spreads + RIDGE), 0)
    order = np.argsort(-means, axis=1, kind="stable")
    together = covariances[units, order].cumsum(axis=1) ** 2 * (means[units, order] > 0)
    together /= spreads[units, order].cumsum(axis=1) + RIDGE
    together[:, 0] = 0
    lists = np.full((len(gains), LONGEST_LIST), NO_TERM)
    inside = np.arange(tried.shape[1]) <= together.argmax(axis=1)[:, None]
    lists[:, : tried.shape[1]] = np.where(inside, tried[units, order], NO_TERM)
    return lists, together.max(axis=1)


def _largest(values: Doubles, most: int) -> Integers:
    """The columns of each row's largest values, in increasing order."""
    most = min(most, values.shape[1])
    return np.sort(np.argpartition(values, -most, axis=1)[:, -most:], axis=1)


def _ridge_weights(products: Doubles, targets: Doubles) -> Doubles:
    """Solve the normal equations of every prefix: [units, prefixes, ranks]."""
    ranks = targets.shape[1]
    inverse = np.linalg.inv(np.linalg.cholesky(products + RIDGE * np.eye(ranks)))
    # The factor of a prefix is a corner of the whole one, and so is its inverse.
    return np.cumsum(inverse * (inverse @ targets), axis=1)
