"""Which of the chosen studies can be run, and the stages that they still need."""

from collections.abc import Callable, Sequence

from ...common import UserError
from ...common.options import listed
from ...common.progress import note
from ..engine.stage import Stage
from .catalogue import CATALOGUE


class Plan:
    """A study that cannot be run is an error if it was asked for by name, and else is skipped."""

    def __init__(self, names: str | Sequence[str] | None, is_left: Callable[[Stage], bool]) -> None:
        self._named, self._is_left = names is not None, is_left
        self._ruled_out: set[Stage] = set()
        self.names = listed(CATALOGUE if names is None else names)
        if unknown := [name for name in self.names if name not in CATALOGUE]:
            raise UserError(f'There is no study "{unknown[0]}". `unitgloss study` lists them.')

    @property
    def stages(self) -> list[Stage]:
        studies = (CATALOGUE[name] for name in self.names)
        wanted = dict.fromkeys(stage for each in studies for stage in each.needs + each.may_use)
        return [stage for stage in wanted if self._is_left(stage) and stage not in self._ruled_out]

    def rule_out(self, why_not: Callable[[Stage], str | None]) -> None:
        """Drop the stages that have a reason not to run, and the studies that need them."""
        reasons = {stage: reason for stage in self.stages if (reason := why_not(stage))}
        self._ruled_out |= reasons.keys()
        for name in list(self.names):
            study = CATALOGUE[name]
            if reason := next(filter(None, map(reasons.get, study.needs)), None):
                if self._named:
                    raise UserError(f"Cannot run {name}: {reason}")
                note(f"Skipping {name}: {reason}")
                self.names.remove(name)
            else:
                for stage in reasons.keys() & study.may_use:
                    note(f"{name} leaves out {stage.name}: {reasons[stage]}")
