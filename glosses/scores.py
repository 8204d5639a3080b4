"""The scores of a block of rules, from the sums of the held-out half."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Doubles, Integers
from .held_out_sums import RULE_SHIFT
from .selection import Rules

RESAMPLES = 400
LEAST_VARIANCE = 1e-4  # of a mean square: less is rounding, in sums of single precision


class Scores(NamedTuple):
    """NaN where a score means nothing: r if the unit is constant, precision with no top site."""

    r: Doubles  # [rules, prefixes]
    average_precision: Doubles  # [rules, prefixes]
    r_low: Doubles  # [rules], as are the rest
    r_high: Doubles
    base_rate: Doubles
    sites: Integers  # where any of its terms holds


def score_rules(
    rules: Rules, products: Doubles, groups: Doubles, patterns: Integers, seed: int
) -> Scores:
    """The three arrays are the statistics of `RuleSums`, merged over all shards."""
    count, prefixes, ranks = rules.weights.shape
    keys, sites = patterns
    edges = np.searchsorted(keys, np.arange(count + 1) << RULE_SHIFT)
    moments = np.repeat(groups.sum(axis=0)[:, :, None], prefixes, axis=2)
    moments[3] = np.einsum("upk,uk->up", rules.weights, products)
    precision = np.empty((count, prefixes))
    for rule, weights in enumerate(rules.weights):
        own = slice(edges[rule], edges[rule + 1])
        holds = keys[own] >> np.arange(1, ranks + 1)[:, None] & 1
        predicted = np.einsum("pk,kn->pn", weights, holds.astype(np.float64))
        moments[1, rule], moments[4, rule] = predicted @ sites[own], predicted**2 @ sites[own]
        precision[rule] = average_precision(predicted, sites[own], sites[own] * (keys[own] & 1))
    r = correlation(moments)
    low, high = _interval(groups, seed)
    rule_of, covered = keys >> RULE_SHIFT, keys % 2**RULE_SHIFT > 1
    return Scores(
        r,
        precision,
        r_low=np.minimum(low, r[:, -1]),
        r_high=np.maximum(high, r[:, -1]),
        base_rate=np.bincount(rule_of, sites * (keys & 1), count) / moments[0, :, 0],
        sites=np.bincount(rule_of, sites * covered, count).astype(np.int64),
    )


def table_r(table: Doubles, groups: Doubles) -> Doubles:
    """From the statistic of `TableSums`, and that of `RuleSums` for the same units."""
    moments = groups.sum(axis=0)
    moments[[1, 3, 4]] = table
    return correlation(moments)


def correlation(moments: Doubles) -> Doubles:
    """Pearson's r from the sums of 1, p, a, pa, p² and a², along the first axis.

    It is 0 if the prediction p is constant, and NaN if the value a is.
    """
    _, p, a, pa, pp, aa = moments / moments[0]
    p_variance, a_variance = pp - p**2, aa - a**2
    p_varies, a_varies = p_variance > LEAST_VARIANCE * pp, a_variance > LEAST_VARIANCE * aa
    scale = np.sqrt(np.where(p_varies & a_varies, p_variance * a_variance, np.inf))
    return np.where(a_varies, ((pa - p * a) / scale).clip(-1, 1), np.nan)


def average_precision(predicted: Doubles, sites: Integers, top: Integers) -> Doubles:
    """For each row of `predicted`. Its column i stands for `sites[i]` sites, `top[i]` of them top.

    Sites with equal predictions are retrieved together.
    """
    if not top.any():
        return np.full(len(predicted), np.nan)
    order = np.argsort(-predicted, axis=1)
    ranked = np.take_along_axis(predicted, order, axis=1)
    last = np.ones(ranked.shape, bool)  # of its run of equal predictions
    last[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
    found, retrieved = top[order].cumsum(axis=1), sites[order].cumsum(axis=1)
    gained = np.diff(np.maximum.accumulate(found * last, axis=1), axis=1, prepend=0)
    return (gained * found / retrieved).sum(axis=1) / top.sum()


def resamples(groups: int, seed: int) -> Doubles:
    """[RESAMPLES, groups]: how often each group is drawn, with replacement."""
    rng = np.random.default_rng(seed % 2**63)
    return rng.multinomial(groups, np.full(groups, 1 / groups), RESAMPLES).astype(np.float64)


def _interval(groups: Doubles, seed: int) -> Doubles:
    """The middle 95% of r. A resample in which the unit is constant gives no evidence, so 0."""
    groups = groups[groups[:, 0, 0] > 0]
    drawn = np.tensordot(resamples(len(groups), seed), groups, 1).swapaxes(0, 1)
    return np.quantile(np.nan_to_num(correlation(drawn)), [0.025, 0.975], axis=0)
