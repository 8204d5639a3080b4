"""What `unitgloss ablate` found."""

import json
from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import INTERVAL, plain, table

EFFECTS = f"""SELECT suite, condition, items, intact, ablated, accuracy,
    {INTERVAL}, control_accuracy AS controls"""
OWN = "FROM ablation_effects WHERE diagnosis = ?"
SINGLES = {
    "The unit of each layer that each condition misses most. Its controls are the others.": f"""
        {EFFECTS} {OWN} AND unit IS NOT NULL AND items > 0
        QUALIFY row_number() OVER (
            PARTITION BY family, suite, condition, layer ORDER BY accuracy, unit
        ) = 1
        ORDER BY family, suite, condition, layer"""
}
GROUPS = {
    "Groups. Their controls are random groups of the same size.": f"""
        {EFFECTS}, p_value {OWN} AND unit IS NULL"""
}
SCREENED = {
    "The units whose loss lowers the items' margin most, in bits, and where it falls most. Their "
    "controls are random units of the layer.": """
        SELECT
            ablated, avg(greatest(margins.harm, 0)) OVER (PARTITION BY ablated) AS "mean fall",
            suite, condition, margins.harm AS fall, margins.intact - control_margin AS controls,
            effects.intact, accuracy
        FROM ablation_margins AS margins
        JOIN ablation_effects AS effects USING (diagnosis, family, suite, condition, ablated)
        WHERE diagnosis = ? AND margins.unit IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY ablated ORDER BY fall DESC, suite, condition) = 1
        ORDER BY 2 DESC, ablated LIMIT 10"""
}


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    [settings] = (row["settings"] for row in run.diagnoses() if row["diagnosis"] == diagnosis)
    singles = SCREENED if "screen" in json.loads(settings) else SINGLES
    for title, query in (singles | GROUPS).items():
        if rows := run.sql(query, diagnosis).to_pylist():
            yield plain(f"\n{title}")
            yield table(rows)
