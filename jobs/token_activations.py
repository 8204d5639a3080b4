"""`unitgloss activations`: chosen units' activations at every position of a corpus, as a file."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..common import UserError
from ..common.arrays import Floats, Integers, finite_or_null
from ..common.files import PathLike, atomic
from ..common.option_types import File, Units
from ..common.options import checked
from ..common.progress import Progress
from ..common.user_code import Preprocess
from ..serving.backend import BackendOptions
from ..serving.inference import Inference
from ..serving.model import Layer, Model, load_model
from ..serving.per_position import character_spans
from ..text.corpus import Corpus, corpus_rows
from ..text.rows import Row
from .executors import open_executor
from .executors.ray_cluster import require_lasting
from .flags import CorpusJobFlags
from .runs.texts import CorpusStream

VALUES_IN_A_SHARD = 2**23
SCHEMA = pa.schema(
    {
        **{"text_id": pa.int32(), "text": pa.string(), "label": pa.string()},
        **{"layer": pa.string(), "unit": pa.int32()},
        **{"starts": pa.list_(pa.int32()), "stops": pa.list_(pa.int32())},
        "activations": pa.list_(pa.float32()),
    }
)
WRITERS = {
    ".parquet": partial(pq.ParquetWriter, compression="zstd"),
    ".arrow": partial(pa.ipc.new_file, options=pa.ipc.IpcWriteOptions(compression="zstd")),
}


@checked
def activations(
    model: PathLike,
    corpus: Corpus,
    out: File,
    *,
    units: Units,
    preprocess: Preprocess | None = None,
    overwrite: bool = False,
    **options: Unpack[CorpusJobFlags],
) -> Path:
    """Write units' activations at every position of every text, and return the file's path.

    It has a row for each text and unit: `text_id`, `text`, `label`, `layer`, `unit`, and the lists
    `starts`, `stops` (in characters of `text`) and `activations`. The texts and their ids are those
    that a run on the same corpus has.

    Args:
        model: A model directory, or a name in model_repository/.
        corpus: Files, folders, or - for standard input. In Python, also an iterable of texts.
        out: The file to write. Its name ends in .parquet or .arrow.
        units: The units, such as block3:17,block2:4.
        preprocess: Your own cleaning, from text to text.
        overwrite: Replace `out` if it exists.
    """
    path = Path(out)
    require_lasting(path, "--out")
    if (writer := WRITERS.get(path.suffix.lower())) is None:
        raise UserError(f"--out must end in {' or '.join(WRITERS)}, which {path.name} does not.")
    if path.is_dir() or (path.exists() and not overwrite):
        raise UserError(f"{path} exists. Give another --out{', or --overwrite' * path.is_file()}.")
    loaded, backend = load_model(model), BackendOptions.from_flags(**options)
    layers, _ = loaded.select_units(None, units)
    rows = corpus_rows(corpus, {**options, "preprocess": preprocess})
    count = sum(len(layer.analysed) for layer in layers)
    with (
        open_executor(loaded, layers, backend, options["ray"]) as executor,
        atomic(path) as draft,
        writer(draft, SCHEMA) as file,
        Progress("activations", "texts") as progress,
    ):
        for part in executor.map(partial(along_texts, layers=layers), _shards(rows, loaded, count)):
            file.write_table(part)
            progress.advance(len(part) // count)
    return path


def _shards(rows: Iterable[Row], model: Model, units: int) -> Iterator[pa.Table]:
    """The distinct texts that give the model a token, numbered in their order."""
    seen: set[bytes] = set()
    shard: list[dict[str, object]] = []
    values = 0
    for chunk in CorpusStream(rows):
        lengths = model.tokenizer.encode([row.text for row in chunk], model.max_length).lengths
        for row, length in zip(chunk, lengths.tolist(), strict=True):
            if (
                not length
                or (digest := blake2b(row.text.encode(), digest_size=16).digest()) in seen
            ):
                continue
            if values > VALUES_IN_A_SHARD or len(shard) == 2048:
                yield pa.Table.from_pylist(shard)
                shard, values = [], 0
            shard.append({"text_id": len(seen), "text": row.text, "label": row.label})
            seen.add(digest)
            values += length * units
    if not shard:
        raise UserError("The corpus has no text that the model can read. Is --text-column right?")
    yield pa.Table.from_pylist(shard)


def along_texts(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    """The file's rows for a shard of texts."""
    model, texts = inference.model, shard["text"].to_pylist()
    found: dict[int, list[Floats]] = {}

    def visit(rows: Integers, outputs: list[Floats]) -> None:
        chosen = [x[:, :, layer.analysed] for x, layer in zip(outputs, layers, strict=True)]
        found.update({row: [x[at].T for x in chosen] for at, row in enumerate(rows.tolist())})

    inference.visit_positions(texts, layers, visit)
    spans: list[Integers] = []  # [positions, 2], for each row of the result
    for row, text in enumerate(texts):
        tokens = model.tokenizer.spans(text, model.max_length)
        for layer, along in zip(layers, found[row], strict=True):
            spans += [character_spans(layer, tokens, along.shape[1])] * len(along)
    starts, stops = np.concatenate(spans).T
    values = np.concatenate([along.ravel() for row in sorted(found) for along in found[row]])
    offsets = np.cumsum([0, *map(len, spans)])
    names, units = zip(*((x.name, unit) for x in layers for unit in x.analysed), strict=True)
    keys = shard.take(np.arange(len(texts)).repeat(len(units)))
    lists = (pa.ListArray.from_arrays(offsets, x) for x in (starts, stops, finite_or_null(values)))
    columns = [*keys.columns, pa.array(names * len(texts)), pa.array(units * len(texts)), *lists]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA)
