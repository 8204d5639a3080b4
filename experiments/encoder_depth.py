"""How well ByteNet translates, by the depth of its encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..common import UserError
from ..common.errors import require_extra
from ..common.files import PathLike
from ..common.folders import publishing
from ..common.progress import note
from ..common.spreadsheets import save_csv
from ..text.parallel_corpus import read_parallel

TABLE, PLOT = "depths.csv", "depths.svg"

Row = dict[str, float]


def compare_depths(
    source: PathLike,
    target: PathLike,
    out: PathLike,
    *,
    test: Sequence[PathLike],
    depths: Sequence[int] = (1, 3, 5, 10),
    device: str = "cpu",
    **training: Any,
) -> list[Row]:
    """Train afresh at each depth, score on the `test` source and target, and tabulate and plot.

    `training` goes to `train_bytenet`. The same call again resumes, and may add depths.
    """
    require_extra("translation", "The depth study")
    from ..models import train_bytenet, translate
    from ..report.figures.encoder_depth import by_depth
    from ..report.figures.images import render

    if min(depths, default=0) < 1:
        raise UserError("Each of --depths must be at least 1.")
    read_parallel(*test)  # a mistake in these should not wait for the first training to end

    rows = []
    for depth in sorted(set(depths)):
        note(f"Encoder depth {depth}")
        checkpoint = Path(out, f"depth{depth}")
        train_bytenet(source, target, checkpoint, encoder_depth=depth, device=device, **training)
        scores = translate(checkpoint, test[0], references=test[1], device=device).scores
        rows.append({"depth": depth, **scores})
    table = pa.Table.from_pylist(rows)
    with publishing(Path(out), "depths") as draft:
        save_csv(table, draft / TABLE)
        render(by_depth, table, "Translation by encoder depth").save(draft, Path(PLOT).stem)
    return rows
