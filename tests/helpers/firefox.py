"""A real Firefox that calls no other host, driven through its own Marionette protocol."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

OFF = """
    app.normandy.enabled app.update.enabled browser.newtabpage.enabled browser.region.update.enabled
    browser.safebrowsing.downloads.enabled browser.safebrowsing.malware.enabled
    browser.safebrowsing.phishing.enabled browser.search.update
    datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
    datareporting.usage.uploadEnabled dom.push.connection.enabled extensions.blocklist.enabled
    extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled
    extensions.update.enabled media.gmp-manager.updateEnabled
    network.captive-portal-service.enabled network.connectivity-service.enabled
    toolkit.telemetry.enabled toolkit.telemetry.unified
"""
PREFERENCES = dict.fromkeys(OFF.split(), False) | {
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "marionette.port": 0,  # any that is free
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
# With the first, Firefox would sooner crash than connect to another machine.
ENVIRONMENT = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
FILLED = """
    const [done] = arguments;
    const check = () => (document.querySelector("[aria-busy]") ? setTimeout(check, 20) : done());
    check();
"""


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()  # its greeting
        self._send("NewSession")

    def visit(self, address):
        """Open a page afresh, and wait until its scripts have filled it."""
        for url in ("about:blank", address):
            self._send("Navigate", url=url)
        self._send("ExecuteAsyncScript", script=FILLED, args=[])

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return (\n{expression}\n)", args=[])["value"]

    def resize(self, width):
        self._send("SetWindowRect", width=width, height=900)

    def _send(self, command, **parameters):
        body = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(body), body))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result

    def _read(self):
        digits = b""
        while (byte := self._stream.read(1)).isdigit():
            digits += byte
        assert digits, "Firefox has ended"
        return json.loads(self._stream.read(int(digits)))


@contextmanager
def firefox(profile):
    """`profile` is an empty folder."""
    if (path := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("needs firefox-esr or firefox on PATH")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | ENVIRONMENT | {"HOME": str(profile)}
    with subprocess.Popen(command, env=environment) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "no Firefox started"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()
