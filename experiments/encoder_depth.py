"""How well ByteNet translates, by the depth of its encoder."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common import UserError
from ..common.errors import require_extra
from ..common.files import PathLike, atomic
from ..common.progress import note
from ..text.parallel import read_parallel

TABLE, PLOT = "depths.csv", "depths.svg"
METRICS = {"bleu": "BLEU", "chrf": "chrF"}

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
    from ..models.translation import translate
    from ..models.translator import train_bytenet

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
    _tabulate(rows, Path(out, TABLE))
    _plot(rows, Path(out, PLOT))
    return rows


def _tabulate(rows: list[Row], path: Path) -> None:
    with atomic(path) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _plot(rows: list[Row], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    columns = {name: [row[name] for row in rows] for name in rows[0]}
    depths = columns["depth"]
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(METRICS)), METRICS.items(), strict=True):
        axes.plot(depths, columns[name], "o-", label="own sources")
        axes.plot(depths, columns[f"shuffled_{name}"], "o:", color="grey", label="shuffled sources")
        axes.set(xlabel="encoder blocks", ylabel=title, xticks=depths, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    # Text stays text, and the same scores give the same file.
    style = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": PLOT})
    with style, atomic(path) as draft:
        figure.savefig(draft, metadata={"Date": None})
