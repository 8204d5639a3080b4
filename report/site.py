"""The report: a static site, which needs no server."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from ..analysis import Run, open_run
from ..common.files import PathLike, files_in
from ..common.folders import publishing
from ..common.option_types import Folder
from ..common.options import checked
from ..jobs.alignment.status import estimates, unfinished
from ..jobs.flags import RunModelFlags
from . import audit, overview, units
from .deck import Deck
from .page import Page
from .renderer import ASSETS, render
from .sample import Sample
from .script_data import to_script
from .shading import Seconds


@checked
def report(
    file: PathLike, out: Folder, *, shading: Seconds = 20, **options: Unpack[RunModelFlags]
) -> Path:
    """Write a run as a static site, and return its first page.

    Args:
        file: A run database.
        out: The site's folder. An older report there is replaced.
        shading: Seconds to spend on marking where in their texts the units fire: 0 for none, or
            inf for all.
    """
    with open_run(file) as run, publishing(Path(out), "report", ["index.html"]) as draft:
        deck = Deck.of_all(run)
        if deck.cards is not None:
            deck.cards.shade_from(run, shading, options)
        write_site(deck, Sample.of(run) if deck.swept else None, draft)
    return Path(out, "index.html")


def write_site(deck: Deck, sample: Sample | None, folder: Path, live: bool = False) -> None:
    """Write all pages and assets to `folder`. `live` adds the pages that need the explorer."""
    run = deck.run
    pages = [page for page in (*units.pages(deck), *audit.pages(run)) if live or not page.live]
    pages += _figure_pages(run, folder / "figures")
    pages.sort(key=lambda page: page.live)
    if deck.swept or deck.glossed:
        for name, data in deck.files(sample, live):
            _write_data(folder, name, data)
    pages.insert(0, overview.page(deck))
    shared = {
        "pages": [page for page in pages if page.listed],
        "model": run.settings["model"],
        "unfinished": unfinished(run),
        "estimates": estimates(run),
        "live": live,
    }
    for page in pages:
        html = render(page.name, {"page": page, **shared, **page.context})
        (folder / f"{page.name}.html").write_text(html, "utf-8")
        for name, data in page.data.items():
            _write_data(folder, name, data)
    copy_assets(folder)


def copy_assets(folder: Path) -> None:
    """Not copytree, which would copy the permissions of a read-only installation."""
    for name, asset in files_in(ASSETS).items():
        (copy := folder / "assets" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(asset, copy)


def _figure_pages(run: Run, folder: Path) -> Iterator[Page]:
    from .figures import write_figures  # matplotlib takes half a second to import

    if shown := write_figures(run, folder):
        yield Page("figures", "Figures", {"sections": shown}, styles=("figures",))


def _write_data(folder: Path, name: str, data: object) -> None:
    path = folder / "data" / f"{name}.js"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_script(name, data), "ascii")
