"""Drawing the sections that a run has rows for, and writing their files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ...analysis import Run
from ...common.progress import note
from ...common.spreadsheets import save_csv
from . import svg
from .catalogue import GROUPS
from .columns import Levels
from .fonts import label
from .images import render
from .section import Draw, Section


@dataclass(frozen=True)
class Chart:
    name: str  # of its .svg, .png and .csv
    caption: str  # the value of the section's `each`, or empty
    inline: str  # an <svg> element for a page
    warning: str  # of characters that the PNG lacks, or empty


@dataclass(frozen=True)
class Shown:
    """A section, with what it found in a run."""

    group: str
    name: str
    title: str
    reading: str
    charts: list[Chart]
    table: pa.Table | None


def write_figures(run: Run, folder: Path) -> list[Shown]:
    """Write each chart of a run as NAME.svg and NAME.png, and its numbers as NAME.csv."""
    sources = set(run.sql("SELECT table_name FROM information_schema.tables")[0].to_pylist())
    shown = []
    for group, sections in GROUPS.items():
        for section in sections:
            ready = all(run.done(stage.name) for stage in section.stages)
            if ready and (section.source or section.name) in sources:
                charts = list(_charts(section, run, folder))
                table = (run.sql(section.table) or None) if section.table else None
                if charts or table:
                    shown.append(
                        Shown(group, section.name, section.title, section.reading, charts, table)
                    )
    return shown


def _charts(section: Section, run: Run, folder: Path) -> Iterator[Chart]:
    if section.draw is None:
        return
    found = run.sql(section.query or f"FROM {section.source or section.name}")
    for name, caption, rows in _split(section, found) if found else ():
        title = f"{section.title}: {label(caption)}" if caption else section.title
        yield write_chart(section.draw, rows, title, folder, name, caption)


def write_chart(
    draw: Draw, rows: pa.Table, title: str, folder: Path, name: str, caption: str = ""
) -> Chart:
    drawing = render(draw, rows, title)
    drawing.save(folder, name)
    save_csv(rows, folder / f"{name}.csv")
    if drawing.warning:
        note(f"{name}: {drawing.warning}")
    return Chart(name, caption, svg.inline(drawing.svg, name), drawing.warning)


def _split(section: Section, rows: pa.Table) -> Iterator[tuple[str, str, pa.Table]]:
    """Each chart's file name, caption and rows. Names are numbered, as captions may look alike."""
    if section.each is None:
        yield section.name, "", rows
        return
    levels = Levels(rows, section.each)
    for code, value in enumerate(levels.values):
        caption = "" if value is None else str(value)
        words = re.findall(r"[a-z0-9]+", caption[:40].lower())
        name = "-".join([section.name, str(code + 1), *words])
        yield name, caption, rows.filter(levels.codes == code)
