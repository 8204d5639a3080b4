"""What a changed setting redoes."""

from collections.abc import Sequence

from ..analysis.database import Database
from ..analysis.stage_states import PENDING
from ..common import UserError
from ..common.progress import note
from .alignment.stages import EXPLAIN
from .engine.stage import Settings, Stage
from .runs.files import holds_other
from .studies.stages import STUDIES
from .validation.stages import VALIDATION

MAY_CHANGE = {"top_k", "top_m", "parser", "score", "repeats"}


def clear_outdated(database: Database, stages: Sequence[Stage], settings: Settings) -> None:
    """Clear each of `stages` whose settings have changed, and every stage that depends on it."""
    stored = database.settings
    wanted = {name: str(getattr(settings, name)) for stage in stages for name in stage.settings}
    changed = [name for name, value in wanted.items() if stored.get(name, value) != value]
    was = {name: f"--{name.replace('_', '-')} {stored[name]}" for name in changed}
    if refused := [was[name] for name in changed if name not in MAY_CHANGE]:
        raise holds_other(database.path, " and ".join(refused))

    outdated: dict[str, Stage] = {}
    for stage in (*EXPLAIN, *VALIDATION, *STUDIES):
        if set(stage.settings) & set(changed) or set(stage.reads) & set(outdated):
            outdated[stage.name] = stage
    redone = {stage.name for stage in stages}
    begun = [stage for stage in outdated.values() if stage.state(database) != PENDING]
    if any(stage in EXPLAIN and stage.name not in redone for stage in begun):
        raise UserError(
            f"{database.path} holds concepts found with {' and '.join(was.values())}, which this "
            "sweep would discard. Give that again, or use `explain` to redo them."
        )
    if outdated:
        names = ", ".join(stage.name for stage in begun)
        note(f"This run had {' and '.join(was.values())}. Clearing {names}.")
        with database.transaction():
            for stage in outdated.values():
                stage.clear(database)
