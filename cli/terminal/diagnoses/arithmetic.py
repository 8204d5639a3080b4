"""What `unitgloss arithmetic` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import plain, table

ERRORS = """
    PIVOT (
        UNPIVOT (SELECT cell, language, best, mean FROM arithmetic_cells)
        ON best, mean INTO NAME network VALUE error
    ) ON language IN (L1, L2, L3, L4, L5, L6, L7, L8, L9, L9L, L9R)
    USING format('{:.1f}', first(error))
    ORDER BY cell, network
"""
STRATEGIES = """
    SELECT language, strategy, r, untrained_r AS "untrained r", mode_accuracy AS "mode accuracy"
    FROM arithmetic_strategies WHERE language IN ('L3', 'L5', 'L7', 'L9') ORDER BY ALL
"""


def summary(run: Run, _: str) -> Iterator[RenderableType]:
    yield plain("Mean squared error:")
    yield table(run.sql(ERRORS).to_pylist())
    yield plain(f"\nHow well probes read each strategy from {run.settings['model']}:")
    yield table(run.sql(STRATEGIES).to_pylist())
