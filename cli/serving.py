"""`unitgloss serve`."""

import contextlib
import signal
from typing import Any

from .. import serving


def serve(**options: Any) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        serving.serve(**options)
