"""From a table and a drawing function to SVG and PNG."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.typing import NDArray
from PIL import Image

from . import svg
from .fonts import fonts_for
from .layout import lay_out
from .section import Draw
from .style import DPI, styled

NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
PNG_EFFORT = 1  # zlib's quickest level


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
    """It is laid out once. Its PNG is compressed on another thread while its SVG is drawn."""
    fonts, missing = fonts_for(_text_of(rows))
    with styled(fonts), warnings.catch_warnings(), ThreadPoolExecutor(1) as thread:
        warnings.filterwarnings("ignore", r"Glyph \d+ ")  # one warning of our own names them all
        figure = draw(rows)
        figure.patch.set_gid(svg.BACKGROUND)
        lay_out(figure)
        figure.set_layout_engine(None)  # with any engine, even "none", saving draws twice
        canvas = cast(FigureCanvasAgg, figure.canvas)
        canvas.draw()
        png = thread.submit(_png, np.asarray(canvas.buffer_rgba()))
        figure.savefig(vector := BytesIO(), format="svg", metadata=NO_METADATA)
        root = svg.tidy(vector.getvalue(), title)
    return Drawing(root, png.result(), _warning(missing & set("".join(root.itertext()))))


def _png(pixels: NDArray[np.uint8]) -> bytes:
    image = Image.fromarray(pixels).convert("RGB")
    image.save(file := BytesIO(), "png", dpi=(DPI, DPI), compress_level=PNG_EFFORT)
    return file.getvalue()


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
