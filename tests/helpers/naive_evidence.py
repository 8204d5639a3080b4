"""Held-out evidence with sets, SciPy and scikit-learn, one label at a time."""

import re
from hashlib import md5
from itertools import pairwise

import numpy as np
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from support import by_unit, query


def activations_of(db):
    rows = query(
        db, "SELECT layer, unit, activation FROM activations ORDER BY layer, unit, text_id"
    )
    return {unit: np.array(values, float)[:, 0] for unit, values in by_unit(rows).items()}


def texts_of(db):
    return [text for (text,) in query(db, "SELECT text FROM texts ORDER BY text_id")]


def has(texts, concept, kind):
    """For lower-cased ASCII."""
    left, right = (r"\b" * (kind != "morpheme" and c.isalnum()) for c in (concept[0], concept[-1]))
    pattern = re.compile(left + re.escape(concept) + right)
    return np.array([bool(pattern.search(text.lower())) for text in texts])


def draws(texts):
    return stats.rankdata([md5(f"0:{i}".encode()).hexdigest() for i in range(len(texts))]) - 1


def word_pairs(text):
    return set(pairwise(re.findall(r"\w+", text.lower()))) or {text}


def strata_of(lengths):
    return 50 * (stats.rankdata(lengths, "min").astype(int) - 1) // len(lengths)


def scores(values, positive, strata):
    wins = pairs = variance = 0
    for stratum in set(strata):
        ones, zeros = (values[(strata == stratum) & (positive == side)] for side in (True, False))
        if count := len(ones) * len(zeros):
            wins += (np.sign(ones[:, None] - zeros).sum() + count) / 2
            pairs += count
            variance += count * (len(ones) + len(zeros) + 1) / 12
    if len(set(strata)) == 1 and pairs:
        assert np.isclose(wins / pairs, roc_auc_score(positive, values))
    testable = pairs and min(positive.sum(), (~positive).sum()) >= 10
    testable = testable and variance / pairs**2 <= (10 + 10 + 1) / (12 * 10 * 10)
    return {
        "auc": wins / pairs if pairs else None,
        "average_precision": average_precision_score(positive, values) if positive.any() else None,
        "base_rate": positive.mean() if positive.any() else None,
        "support": positive.sum(),
        "p_value": stats.norm.sf((wins - pairs / 2) / variance**0.5) if testable else None,
    }


def evidence(db, judged_db=None, judged=None, units=None):
    """Figures by (layer, unit, concept), where None stands for any of the unit's concepts.

    They are judged on the texts of `judged_db` for which `judged` holds.
    """
    own, texts = texts_of(db), texts_of(judged_db or db)
    judged = np.ones(len(texts), bool) if judged is None else judged
    activations = activations_of(judged_db or db)
    texts = [text for text, kept in zip(texts, judged, strict=True) if kept]
    strata, pairs = strata_of(list(map(len, texts))), list(map(word_pairs, texts))
    top = by_unit(query(db, "SELECT layer, unit, text_id FROM top_texts ORDER BY ALL"))
    labels = by_unit(query(db, "SELECT layer, unit, concept, kind FROM alignments ORDER BY ALL"))
    found = {}
    for unit in units or labels:
        sources = [word_pairs(own[text_id]) for (text_id,) in top[unit]]
        held_out = np.array([all(len(a & b) < len(a | b) / 2 for a in sources) for b in pairs])
        contains = {concept: has(texts, concept, kind) for concept, kind in labels[unit]}
        contains[None] = np.any(list(contains.values()), axis=0)
        for concept, positive in contains.items():
            values = activations[unit][judged]
            found[*unit, concept] = scores(values[held_out], positive[held_out], strata[held_out])
    return found
