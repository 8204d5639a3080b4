"""The stages that studies need."""

from ..stage import Stage

STUDIES: tuple[Stage, ...] = ()
