"""What must be set before any library is imported, here and in the processes that tests start."""

import os
import signal

import unitgloss.common  # noqa: F401  (switches off calls home)

os.environ["HF_HUB_OFFLINE"] = "1"
# Tests run side by side. PyTorch's threads would spin while they wait for each other's turn.
os.environ["OMP_NUM_THREADS"] = "1"
# A suite that a script starts with & ignores Ctrl-C, and so would the commands that it interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
