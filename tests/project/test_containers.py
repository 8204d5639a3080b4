"""compose.yaml, as Docker Compose itself reads it. No container is started."""

import json
import os
import shutil
import subprocess

import pytest

from support import ROOT


@pytest.fixture(scope="module")
def compose():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    found = shutil.which(command[0]) and not subprocess.run([*command, "version"]).returncode
    if not found and not os.environ.get("CI"):
        pytest.skip("needs Docker Compose")

    def config(token):
        arguments = [*command, "--env-file", os.devnull, "--profile=gpu", "config", "--format=json"]
        environment = os.environ | {"RAY_AUTH_TOKEN": token}
        return subprocess.run(arguments, cwd=ROOT, env=environment, capture_output=True, text=True)

    return config


def test_nothing_starts_without_a_token(compose):
    result = compose("")
    assert result.returncode
    assert "RAY_AUTH_TOKEN" in result.stderr


def test_services_are_pinned_unprivileged_and_on_loopback(compose):
    result = compose("a token")
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    assert not {service["user"].split(":")[0] for service in services.values()} & {"0", "root"}
    for name in ("triton", "triton-gpu"):
        assert services[name]["image"].endswith(":26.07-py3")
        assert services[name]["healthcheck"]
        assert all(volume["read_only"] for volume in services[name]["volumes"])
    assert not {"ports", "container_name"} & set(services["ray-worker"])  # so that it can scale


def test_rays_object_store_fits_in_shared_memory(compose):
    services = json.loads(compose("a token").stdout)["services"]
    for service in (services["ray-head"], services["ray-worker"]):
        flags = dict(flag.split("=") for flag in service["command"] if "=" in flag)
        assert int(flags["--object-store-memory"]) < 0.9 * int(service["shm_size"])
