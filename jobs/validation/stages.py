"""The stages of `validate`."""

from ..stage import Stage

VALIDATION: tuple[Stage, ...] = ()
