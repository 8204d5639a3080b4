"""`unitgloss score`: a language model on behavioural tests."""

from typing import Any

import pyarrow as pa

from ...common.errors import require_at_least
from ...common.files import PathLike
from ...serving.backend import BackendOptions
from ...serving.inference import Inference
from ...serving.model import load_model
from ...text.suites import Suites, read_suites
from ..diagnosis import Result, diagnose
from .questions import Questions, item_table, require_language_model
from .surprisal import Reader

SHARD = 1024  # items

TOKEN = pa.struct(
    [
        *(("variant", pa.string()), ("region", pa.int32()), ("position", pa.int32())),
        *(("token", pa.string()), ("surprisal", pa.float64())),
    ]
)


def score(
    model: PathLike,
    data: Suites,
    db: PathLike,
    *,
    limit: int | None = None,
    nonce: int = 0,
    seed: int = 0,
    name: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    **backend: Any,
) -> Result:
    """Score the test items in `data`: files, folders, or "agreement" for the generated tasks.

    The result's tables are `accuracy_by_condition`, `accuracy_by_attractors`, `outcomes` and
    `surprisals`. `unitgloss score --help` describes the options.
    """
    require_at_least(1, limit=limit)
    require_at_least(0, nonce=nonce, seed=seed)
    options, loaded = BackendOptions.from_flags(**backend), load_model(model)
    require_language_model(loaded)
    items = item_table(list(read_suites(data, limit, nonce, seed)))
    with diagnose(
        "score",
        loaded,
        db,
        data=data,
        items={"test_items": items},
        settings={"limit": limit, "nonce": nonce, "seed": seed},
        name=name,
        overwrite=overwrite,
        ray=ray,
        backend=options,
    ) as diagnosis:
        diagnosis.shards(
            "surprisal",
            work="diagnostics/score",
            writes="_outcomes",
            noun="items",
            shard_size=SHARD,
            task=outcomes,
        )
    return diagnosis.result


def outcomes(inference: Inference, shard: pa.Table) -> pa.Table:
    """Whether each item's formula holds, and the surprisal of each token that it reads."""
    reader = Reader(inference)
    questions = Questions(inference.model, shard, reader.start)
    surprisals = reader.surprisals(questions.tree, questions.wanted)
    asked, values = questions.asked, iter(surprisals[questions.nodes].tolist())
    skipped = pa.array([each.skipped for each in asked], pa.string())
    tokens = [
        [(*token, next(values)) for token in each.tokens if not each.skipped] for each in asked
    ]
    return pa.table(
        {
            "item_id": shard["item_id"],
            "correct": pa.array(
                questions.judge(surprisals), mask=skipped.is_valid().to_numpy(zero_copy_only=False)
            ),
            "skipped": skipped,
            "unknown_words": [each.unknown_words for each in asked],
            "tokens": pa.array(tokens, pa.list_(TOKEN)),
        }
    )
