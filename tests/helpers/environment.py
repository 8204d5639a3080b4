"""What must be set before any library is imported, here and in the processes that tests start."""

import os
import signal
import tempfile

import unitgloss.common  # noqa: F401  (switches off calls home)

os.environ["HF_HUB_OFFLINE"] = "1"
# Export lists the factories that it is given, and those of the tests stay off the user's list.
CONFIG = tempfile.TemporaryDirectory(prefix="unitgloss-config-")
os.environ["XDG_CONFIG_HOME"] = CONFIG.name
# Tests run side by side. PyTorch's threads would spin while they wait for each other's turn.
os.environ["OMP_NUM_THREADS"] = "1"
# A suite that a script starts with & ignores Ctrl-C, and so would the commands that it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
