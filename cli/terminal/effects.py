"""What a language model's units do: their promoted tokens, and their ablation."""

from collections.abc import Iterator

from rich.console import RenderableType

from ...analysis import Run
from .tables import plain, table

CHANGES = """
    loss_change AS loss, random_loss_change AS "loss, random unit",
    promoted_change AS "promoted tokens", suppressed_change AS "suppressed tokens"
"""
WHERE = "CASE WHEN fires THEN 'fires' ELSE 'is silent' END AS \"where it\""


def effects_summary(run: Run) -> Iterator[RenderableType]:
    if not run.done("token_ablation"):
        return
    by_layer = f"""
        SELECT layer, {WHERE}, ablated AS units, {CHANGES} FROM (
            SELECT layer, fires, count(*) AS ablated, avg(COLUMNS('_change$'))
            FROM token_ablation GROUP BY layer, fires
        ) JOIN _gloss_layers USING (layer) ORDER BY depth, fires DESC
    """
    if rows := run.sql(by_layer).to_pylist():
        yield plain("\nThe mean change without a unit, in nats", "bold")
        yield table(rows)


def effects_card(run: Run, layer: str, unit: int) -> Iterator[RenderableType]:
    own = "WHERE layer = ? AND unit = ?"
    if run.done("promoted_tokens"):
        rows = run.sql(f"FROM promoted_tokens {own} ORDER BY rank", layer, unit).to_pylist()
        for verb, sign in (("promotes", 1), ("suppresses", -1)):
            if tokens := [f'"{row["token"]}"' for row in rows if sign * row["logit"] > 0]:
                yield plain(f"{verb}, by the direct path only: {', '.join(tokens)}")
    if run.done("token_ablation"):
        changes = f"SELECT {WHERE}, tokens, {CHANGES} FROM token_ablation {own} ORDER BY fires DESC"
        if rows := run.sql(changes, layer, unit).to_pylist():
            yield from (plain("\nThe change without this unit, in nats"), table(rows))
