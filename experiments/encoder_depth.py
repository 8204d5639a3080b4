"""How well ByteNet translates, by the depth of its encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Unpack

import pyarrow as pa

from ..common import UserError
from ..common.errors import require_extra
from ..common.files import PathLike
from ..common.folders import publishing
from ..common.option_types import Folder, Spelling
from ..common.options import checked
from ..common.progress import note
from ..common.spreadsheets import save_csv
from ..common.training_flags import BytenetFlags, Depth
from ..text.parallel_corpus import read_parallel

TABLE, PLOT = "depths.csv", "depths.svg"

Row = dict[str, float]


@checked
def compare_depths(
    source: PathLike,
    target: PathLike,
    out: Folder,
    *,
    test: Annotated[Sequence[PathLike], Spelling("SOURCE TARGET", "two")],
    depths: Annotated[Sequence[Depth], Spelling("N,...", "commas")] = (1, 3, 5, 10),
    **training: Unpack[BytenetFlags],
) -> list[Row]:
    """Train a ByteNet at each encoder depth, write a table and a plot, and return the scores.

    Args:
        source: A file with a sentence on each line.
        target: A file with the translation of each line of `source`.
        out: The folder for checkpoints and results. The same call resumes, and may add depths.
        test: The source and target files to score on.
        depths: The numbers of blocks in the encoder.
    """
    require_extra("translation", "The depth study")
    from ..models import train_bytenet, translate
    from ..report.figures.encoder_depth import by_depth
    from ..report.figures.images import render

    if not len(depths):
        raise UserError("--depths needs a number.")
    device, encoding, (sources, references) = training["device"], training["encoding"], test
    read_parallel(sources, references, encoding)  # a mistake should not wait for the first training

    rows = []
    for depth in sorted(set(depths)):
        note(f"Encoder depth {depth}")
        checkpoint = Path(out, f"depth{depth}")
        train_bytenet(source, target, checkpoint, encoder_depth=depth, **training)
        scores = translate(
            checkpoint, sources, references=references, device=device, encoding=encoding
        ).scores
        rows.append({"depth": depth, **scores})
    table = pa.Table.from_pylist(rows)
    with publishing(Path(out), "depths") as draft:
        save_csv(table, draft / TABLE)
        render(by_depth, table, "Translation by encoder depth").save(draft, Path(PLOT).stem)
    return rows
