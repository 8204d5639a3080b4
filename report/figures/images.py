"""From a table and a drawing function to SVG and PNG."""

import warnings
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import Element

import pyarrow as pa

from . import svg
from .fonts import fonts_for
from .section import Draw
from .style import styled


@dataclass(frozen=True)
class Drawing:
    svg: Element
    png: bytes
    warning: str  # of characters that the PNG lacks, or empty

    def save(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.svg").write_bytes(svg.standalone(self.svg).encode())
        (folder / f"{name}.png").write_bytes(self.png)


def render(draw: Draw, rows: pa.Table, title: str) -> Drawing:
    fonts, missing = fonts_for(_text_of(rows))
    vector, raster = BytesIO(), BytesIO()
    with styled(fonts), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ ")  # one warning of our own names them all
        figure = draw(rows)
        figure.patch.set_gid(svg.BACKGROUND)
        figure.savefig(raster, format="png", metadata={"Software": None})
        figure.set_layout_engine("none")  # it is laid out now, and that is half of the work
        figure.savefig(vector, format="svg")
    root = svg.tidy(vector.getvalue(), title)
    return Drawing(root, raster.getvalue(), _warning(missing & set("".join(root.itertext()))))


def _text_of(rows: pa.Table) -> str:
    texts = (
        column.unique().drop_null().to_pylist()
        for column in rows.columns
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    )
    return "".join(map("".join, texts))


def _warning(missing: set[str]) -> str:
    if not missing:
        return ""
    some = " ".join(sorted(missing)[:10]) + " …" * (len(missing) > 10)
    return f"The PNG shows boxes for {some}, which no installed outline font has. Use the SVG."
