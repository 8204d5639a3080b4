"""`unitgloss score`: a language model on behavioural tests."""

from typing import Unpack

import pyarrow as pa

from ...common.files import PathLike
from ...common.option_types import File
from ...common.options import checked
from ...serving.inference import Inference
from ...serving.model import load_model
from ...text.suites import Suites, read_suites
from ..diagnosis import Result, diagnose
from ..flags import SuiteFlags
from .questions import Questions, item_table, require_language_model
from .surprisal import Reader

SHARD = 1024  # items

TOKEN = pa.struct(
    [
        *(("variant", pa.string()), ("region", pa.int32()), ("position", pa.int32())),
        *(("token", pa.string()), ("surprisal", pa.float64())),
    ]
)


@checked
def score(model: PathLike, data: Suites, db: File, **options: Unpack[SuiteFlags]) -> Result:
    """Score a language model on test items.

    The result's tables are `accuracy_by_condition`, `accuracy_by_attractors`, `outcomes` and
    `surprisals`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files or folders of test items, or "agreement" for seven generated tasks.
        db: A new file, or any run of this model.
    """
    limit, nonce, seed = options["limit"], options["nonce"], options["seed"]
    loaded = load_model(model)
    require_language_model(loaded)
    items = item_table(list(read_suites(data, limit, nonce, seed, options)))
    with diagnose(
        "score",
        loaded,
        db,
        data=data,
        items={"test_items": items},
        settings={"limit": limit, "nonce": nonce, "seed": seed},
        options=options,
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
