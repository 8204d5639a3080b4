"""Why the model made one prediction."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Unpack

import pyarrow as pa

from ...analysis import Run, open_run
from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Spelling
from ...common.options import checked
from ...common.progress import note
from ...common.user_code import Preprocess
from ...serving.backend import BackendOptions
from ...serving.model import Layer, Model
from ...text.corpus import clean_text
from ...text.normalisation import normalise
from ..executors import Executor, LocalExecutor, open_executor
from ..flags import RunFlags
from ..predictions import classes_of_labels, require_classifier
from ..runs.finished import layers_of, model_of, settings_of_finished
from ..runs.live_model import LiveModel
from ..runs.preprocessing import preprocess_mismatch
from ..units import Units
from .attribution import explain_predictions
from .explanation import Explanation, describe


@checked
def why(
    file: PathLike,
    *,
    text_id: int | None = None,
    text: str | None = None,
    label: Annotated[str | None, Spelling("CLASS")] = None,
    preprocess: Preprocess | None = None,
    **options: Unpack[RunFlags],
) -> Explanation:
    """Explain one prediction by the spans and the units behind it. Nothing is stored.

    Args:
        file: A run database that `explain` has finished.
        text_id: One of the run's texts.
        text: Or else any other text.
        label: The true class. By default, the one that the corpus gives the text.
        preprocess: The cleaning that the run was made with, for `text`.
    """
    if (text_id is None) == (text is None):
        raise UserError("Give either --text-id or --text.")
    stored, backend = settings_of_finished(Path(file)), BackendOptions.from_flags(**options)
    if text is not None:
        if mismatch := preprocess_mismatch(stored, preprocess):
            note(f"Warning: {file} {mismatch}, so this text is not cleaned as its corpus was.")
        text = clean_text(text, preprocess)
    elif preprocess is not None:
        raise UserError("The run's texts are cleaned already. --preprocess goes with --text.")
    loaded = model_of(Path(file), stored, options["model"])
    layers = layers_of(loaded, stored)
    with open_run(file) as run, open_executor(loaded, layers, backend, options["ray"]) as executor:
        return _explain(run, loaded, layers, executor, text_id if text is None else text, label)


def why_live(run: Run, live: LiveModel, text: str | int, label: str | None) -> Explanation:
    """The same, for a text or the id of one, on a model that is open already."""
    executor = LocalExecutor(live.inference)
    return _explain(run, live.inference.model, live.layers, executor, text, label)


def _explain(
    run: Run,
    model: Model,
    layers: Sequence[Layer],
    executor: Executor,
    subject: Any,
    label: str | None,
) -> Explanation:
    """`subject` is a normalised text, or the id of one."""
    require_classifier(model, "why")
    actual = None if label is None else _class_called(label, model)
    text = subject
    if not isinstance(subject, str):
        text, own_label = _text_with_id(run, subject)
        if actual is None and own_label is not None:
            actual = classes_of_labels(run.sql, model, executor).get(own_label)
    seen = len(model.seen(text))
    shard = pa.table({"text_id": [None], "text": [text[: 4 * seen]], "class": [actual]})
    task = partial(explain_predictions, units=Units.of_run(run.sql, model, layers))
    [rows] = executor.map(task, [shard])
    row = rows.to_pylist()[0] | {"text": text[:seen], "truncated": seen < len(text)}
    row["actual"] = None if actual is None else model.class_names[actual]
    return describe(run, [row], model.unknown_share)[0]


def _text_with_id(run: Run, text_id: int) -> tuple[str, str | None]:
    count = run.corpus_size
    if not 0 <= text_id < count:
        raise UserError(f"This run has no text {text_id}. Its ids are 0 to {count - 1}.")
    [row] = run.sql("SELECT text, label FROM texts WHERE text_id = ?", int(text_id)).to_pylist()
    return row["text"], row["label"]


def _class_called(label: str, model: Model) -> int:
    label, names = normalise(str(label)), [name.casefold() for name in model.class_names]
    if (wanted := label.casefold()) not in names:
        listing = ", ".join(model.class_names)
        raise UserError(f'{model.name} has no class "{label}". Its classes are {listing}.')
    return names.index(wanted)
