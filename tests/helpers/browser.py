"""A real Chromium, and pages that must log no error and ask no other host."""

import os
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


PHONES = (320, 360)  # pixels wide
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        pytest.skip("needs chromium on PATH, or in $CHROMIUM")
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


@contextmanager
def watched_page(browser):
    """A test that expects a fault takes it out of `page.faults`."""

    def note_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    with closing(browser.new_page()) as page:
        page.faults = faults = []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        yield page
    assert faults == []


def panel(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def visit(page, address):
    """Open a page afresh, and wait until its scripts have filled it."""
    page.goto("about:blank")
    page.goto(address)
    page.wait_for_selector("[aria-busy]", state="detached")


def assert_fits_phones(page):
    """The page as it stands, with all its rows open."""
    size = page.viewport_size
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    for width in PHONES:
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(LAYOUT_FAULTS) == [], (page.url, width)
    page.set_viewport_size(size)
