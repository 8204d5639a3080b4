"""A page of the site."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Page:
    name: str  # templates/NAME.html becomes NAME.html
    title: str
    context: Mapping[str, object] = field(default_factory=dict)  # for the template
    scripts: tuple[str, ...] = ()  # assets/scripts/NAME.js, after those that every page has
    styles: tuple[str, ...] = ()  # assets/styles/NAME.css, likewise
    data: Mapping[str, object] = field(default_factory=dict)  # data/NAME.js, for load(NAME)
    listed: bool = True  # in the navigation
    live: bool = False  # it needs the explorer's server
