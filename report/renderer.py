"""Rendering the templates. Numbers and links are formatted as in assets/scripts/dom.js."""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = ("dom", "view", "data", "labels", "passage", "table")  # of every page that has any
STYLES = ("theme", "site", "parts")
MISSING = "–"


def render(template: str, context: Mapping[str, object]) -> str:
    return _environment().get_template(f"{template}.html").render(context)


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    if isinstance(value, int) or abs(value) >= 1000:
        text = f"{value:,.0f}"
    else:
        text = f"{float(value):.2f}" if value == 0 or abs(value) >= 0.1 else f"{float(value):#.2g}"
    return text.replace("-", "−")


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def fragment(*parts: object) -> str:
    return "#" + "/".join(quote(str(part), safe="") for part in parts)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent}
    environment.globals |= {"hash": fragment, "SCRIPTS": SCRIPTS, "STYLES": STYLES}
    return environment
