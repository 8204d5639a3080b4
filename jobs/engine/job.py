"""What a stage works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...analysis.database import Database
from ...serving.model import Layer, Model
from ..executors import Executor


@dataclass(frozen=True)
class Job:
    """An open run, and the options of the command that writes to it.

    A stage is given only the `parameters` that it declares.
    """

    database: Database
    parameters: Mapping[str, Any] = field(default_factory=dict)
    opened: tuple[Model, tuple[Layer, ...], Executor] | None = None  # if any stage needs the model

    @property
    def model(self) -> Model:
        return self._opened[0]

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self._opened[1]

    @property
    def executor(self) -> Executor:
        return self._opened[2]

    def given(self, **parameters: Any) -> Self:
        """The same job, with these parameters too."""
        return replace(self, parameters={**self.parameters, **parameters})

    @property
    def _opened(self) -> tuple[Model, tuple[Layer, ...], Executor]:
        assert self.opened is not None, "this job was opened without its model"
        return self.opened
