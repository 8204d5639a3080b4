"""The stage that stores what the model makes of each text."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common import UserError
from ..common.arrays import Floats, as_lists, finite_or_null
from ..common.progress import note
from ..serving.inference import Ablation, Inference, Texts
from ..serving.model import LOGITS, LOSS, Model
from .engine.job import Job
from .engine.stage import ShardedStage
from .executors import Executor
from .tasks import Task

Query = Callable[[str], pa.Table]


def why_no_loss(job: Job) -> str | None:
    """What keeps the model's loss from being computed in this run, if anything."""
    if LOSS in job.model.task_outputs:
        if not job.database.value("SELECT count(target) FROM texts"):
            return "a translator's loss needs a run that was made with --targets"
    elif LOGITS not in job.model.task_outputs:
        return f"{job.model.name} has no classes or loss as an output"
    return None


def require_classifier(model: Model, command: str) -> None:
    if not model.class_count:
        raise UserError(f"`{command}` needs a classifier, and {model.name} gives no logits.")


def log_probabilities(
    inference: Inference, texts: Texts, ablation: Ablation | None = None
) -> Floats:
    """[texts, classes]"""
    logits = inference.predict(texts, ablation=ablation)
    if logits.shape[1] == 1:  # the log-odds of the second of two classes
        logits = np.pad(logits, ((0, 0), (1, 0)))
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def outcomes(
    inference: Inference, texts: Texts, shard: pa.Table, ablation: Ablation | None = None
) -> tuple[Floats, Floats]:
    """The loss [texts] and the log-probabilities [texts, classes]; a translator has no classes.

    The loss is for each row's `target`, or its `class`. Where that is NULL, for the likeliest.
    """
    if LOSS in inference.model.task_outputs:
        targets = shard["target"].fill_null("").to_pylist()
        return inference.predict(texts, targets, ablation), np.empty((len(shard), 0), np.float32)
    logs = log_probabilities(inference, texts, ablation)
    classes = shard["class"].fill_null(-1).to_numpy()
    return -logs[np.arange(len(logs)), np.where(classes < 0, logs.argmax(axis=1), classes)], logs


def predict(inference: Inference, shard: pa.Table, *, classes: dict[str, int]) -> pa.Table:
    known = pa.array(map(classes.get, shard["label"].to_pylist()), pa.int32())
    loss, logs = outcomes(inference, shard["text"].to_pylist(), shard.append_column("class", known))
    columns = {"text_id": shard["text_id"], "loss": finite_or_null(loss)}
    if logs.size:
        predicted = pa.array(logs.argmax(axis=1), pa.int32(), mask=np.isnan(loss))
        columns |= {"predicted": predicted, "log_probabilities": as_lists(logs)}
        columns |= {"class": pc.coalesce(known, predicted)}
    return pa.table(columns)


def match_labels(labels: Sequence[str], model: Model) -> list[dict[str, int]]:
    """The ways to give each label a class: as in training, by name, or else by number.

    Numbers may fit both from 0 and from 1.
    """

    def matched(*spellings: Sequence[str]) -> list[dict[str, int]]:
        ways = ({name.casefold(): index for index, name in enumerate(each)} for each in spellings)
        return [
            {label: way[label.casefold()] for label in labels}
            for way in ways
            if labels and all(label.casefold() in way for label in labels)
        ]

    count = len(model.class_names)
    numbers = ([str(first + index) for index in range(count)] for first in (0, 1))
    trained = model.origin.get("training", {}).get("labels", [])
    return matched(trained, model.classes)[:1] or matched(*numbers)


def classes_of_labels(query: Query, model: Model, executor: Executor) -> dict[str, int]:
    distinct = query("SELECT DISTINCT label FROM texts WHERE label IS NOT NULL ORDER BY label")
    ways = match_labels(labels := distinct["label"].to_pylist(), model)
    if stray := next((label for label in labels if not match_labels([label], model)), None):
        note(
            f'Warning: the label "{stray}" names no class of {model.name}, so its predictions '
            "stand in for every label. Where a text's class is unknown, leave its label empty."
        )
    elif not ways:
        note("The corpus has no labels that name the model's classes. Using its predictions.")
    if len(ways) < 2:
        return next(iter(ways), {})
    sample = query(
        "SELECT text_id, text, label FROM texts JOIN _draws USING (text_id) "
        "WHERE label IS NOT NULL ORDER BY draw LIMIT 256"
    )
    [rows] = executor.map(partial(predict, classes={}), [sample])
    pairs = list(zip(sample["label"].to_pylist(), rows["predicted"].to_pylist(), strict=True))
    agreeing = [sum(way[label] == predicted for label, predicted in pairs) for way in ways]
    first = int(np.argmax(agreeing))
    note(f"The labels could count from 0 or from 1. The predictions agree better with {first}.")
    return ways[first]


def _predict(job: Job) -> Task:
    if reason := why_no_loss(job):
        raise UserError(f"This needs the model's loss, but {reason}.")
    if not (names := job.model.class_names):
        return partial(predict, classes={})
    job.database.execute("DELETE FROM _classes")
    job.database.append("_classes", pa.table({"class": range(len(names)), "name": names}))
    classes = classes_of_labels(job.database.query, job.model, job.executor)
    job.database.record({"classes_from": "labels" if classes else "predictions"})
    return partial(predict, classes=classes)


PREDICTIONS = ShardedStage(
    "predictions",
    reads=("draws",),
    writes=("_predictions",),
    noun="texts",
    shard_size=512,
    task=_predict,
)
