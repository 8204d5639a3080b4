"""`unitgloss serve`."""

import contextlib
from typing import Any

from ... import serving


def serve(**options: Any) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        serving.serve(**options)
