"""Weight masking: whether a few units carry what a probe reads, or many."""

import numpy as np
import pyarrow as pa

from ...common.arrays import Integers
from .regression import Array, Design, Probe, score_of

RANDOM_ORDERS = 3


def importances(probe: Probe, design: Design) -> Array:
    """Each unit's standard deviation times its |weight|, or its weights' norm over classes."""
    return np.asarray(np.linalg.norm(probe.weights, axis=1) * design.deviations)


def masking_curves(
    probe: Probe,
    design: Design,
    order: Integers,
    values: Array,
    held_out: tuple[Array, Array],
    penalty: float,
    seed: int,
) -> pa.Table:
    """The score with the first k units of `order` kept or removed, and with random ones."""
    states, targets = held_out
    rng, count = np.random.default_rng(seed), len(order)
    shuffles = [rng.permutation(count) for _ in range(RANDOM_ORDERS)]
    known: dict[tuple[bytes, bool], float | None] = {}

    def score(units: Integers, refitted: bool) -> float | None:
        units = np.sort(units)
        if (key := (units.tobytes(), refitted)) not in known:
            if refitted and len(units) < count:
                masked = design.fit(values, penalty, units)
            else:
                masked = probe.keeping(units, design.means)
            known[key] = score_of(targets, masked.predict(states))
        return known[key]

    rows = []
    for k in sorted({0, *(2**power for power in range(count.bit_length())), count}):
        for action, part in (("keep", slice(k)), ("remove", slice(k, None))):
            for refitted in (False, True):
                top, *others = (score(each[part], refitted) for each in (order, *shuffles))
                random = None if top is None else np.array(others).mean()
                rows.append(
                    {"action": action, "k": k, "refitted": refitted, "top": top, "random": random}
                )
    return pa.Table.from_pylist(rows)
