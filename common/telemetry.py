"""The settings that stop dependencies from contacting outside hosts."""

import os

# Each library reads its switch when it is first imported. Child processes inherit them.
SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",  # Ray reports once even when disabled
    "AWS_EC2_METADATA_DISABLED": "true",  # Triton's cloud storage clients
}


def stop_calls_home() -> None:
    os.environ.update(SWITCHES)
