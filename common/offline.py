"""The settings that stop dependencies from contacting outside hosts."""

import os

# Each library reads its switch when it is first imported. Child processes inherit them.
SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def stop_calls_home() -> None:
    os.environ.update(SWITCHES)
