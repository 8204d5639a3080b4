"""What every part needs. Importing it switches off the dependencies' calls home."""

from .errors import UserError
from .offline import stop_calls_home

__all__ = ["UserError"]

stop_calls_home()
