"""Pages and figures from a run, and the explorer."""

from .comparison import compare
from .explorer import explore
from .notebook import card
from .site import report

__all__ = ["card", "compare", "explore", "report"]
