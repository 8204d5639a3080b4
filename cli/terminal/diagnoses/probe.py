"""What `unitgloss probe` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import INTERVAL, plain, table


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    targets = "SELECT DISTINCT target, measure FROM probe_scores WHERE diagnosis = ? ORDER BY 1"
    scores = f"""
        SELECT
            coalesce(subset, 'all') AS subset, layer, score,
            {INTERVAL}, majority, untrained, control,
            r2, mse, texts
        FROM probe_scores JOIN _state_layers USING (diagnosis, layer)
        WHERE diagnosis = ? AND target = ? ORDER BY probe_scores.subset NULLS FIRST, depth
    """
    for row in run.sql(targets, diagnosis).to_pylist():
        measure = "Pearson's r" if row["measure"] == "r" else row["measure"]
        yield plain(f"\n{row['target']}: {measure} on held-out texts", "bold")
        rows = run.sql(scores, diagnosis, row["target"])
        known = [name for name in rows.column_names if rows[name].null_count < len(rows)]
        yield table(rows.select(known).to_pylist())
