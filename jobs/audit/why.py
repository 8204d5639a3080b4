"""Why the model made one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...analysis import Run, open_run
from ...analysis.run import Row
from ...common import UserError
from ...common.files import PathLike
from ...common.progress import note
from ...concepts.matching import Matcher
from ...serving.backend import BackendOptions
from ...serving.model import Layer, Model
from ...text import corpus
from ..executor import Executor, LocalExecutor, open_executor
from ..live import LiveModel
from ..predictions import classes_of_labels, require_classifier
from ..running import model_of, settings_of_finished
from .explaining import explain_predictions
from .units import Units


@dataclass(frozen=True)
class Explanation:
    """The margin is the log-odds of `predicted` against `rival`, which is the `actual` class if
    the model missed it, and otherwise the runner-up. An effect is the margin that is lost."""

    text: str  # as much as the model read
    truncated: bool
    predicted: str
    probability: float
    actual: str | None
    rival: str
    margin: float
    spans: list[Row]  # best first: start, end, text, effect, and what is `predicted` without it
    units: list[Row]  # likewise: layer, unit, effect, start, end, text, concepts, verdict, in_text


def why(
    file: PathLike,
    *,
    text_id: int | None = None,
    text: str | None = None,
    label: str | None = None,
    preprocess: corpus.Preprocess | None = None,
    model: PathLike | None = None,
    ray: str | None = None,
    **backend: Any,
) -> Explanation:
    """Explain the prediction for one of the run's texts, or for a new `text`. Nothing is stored.

    `label` names the true class. `backend` takes the `device` and `triton` options of `explain`.
    """
    if (text_id is None) == (text is None):
        raise UserError("Give either --text-id or --text.")
    stored, options = settings_of_finished(Path(file)), BackendOptions.from_flags(**backend)
    if text is not None:
        if preprocess is None and stored["preprocessed"] == "true":
            note(f"Warning: {file} was made with --preprocess, and this text is taken as it is.")
        [row] = corpus.first_rows([corpus.Row(text, None, None, "--text", 1)], None, preprocess)
        text = row.text
    elif preprocess is not None:
        raise UserError("The run's texts are cleaned already. --preprocess goes with --text.")
    loaded = model_of(Path(file), stored, model)
    layers = loaded.select_layers(stored["layers"])
    with open_run(file) as run, open_executor(loaded, layers, options, ray) as executor:
        return _explain(run, loaded, layers, executor, text_id if text is None else text, label)


def why_live(run: Run, live: LiveModel, text: str, label: str | None) -> Explanation:
    """The same, on a model that is open already."""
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
    tokens = model.tokenizer.encode([text], model.max_length)
    if not tokens.lengths[0]:
        raise UserError("That text gives the model no token.")
    seen = int(tokens.seen[0])
    shard = pa.table({"text_id": [None], "text": [text[: 4 * seen]], "class": [actual]})
    task = partial(explain_predictions, units=Units.of_run(run.sql, model, layers))
    [rows] = executor.map(task, [shard])
    row = rows.to_pylist()[0] | {"text": text[:seen], "truncated": seen < len(text)}
    row["actual"] = None if actual is None else model.class_names[actual]
    return _describe(run, [row])[0]


def stored_explanations(run: Run) -> dict[int, Explanation]:
    """Those of the errors that `shortcuts` explained, by text id, highest loss first."""
    rows = run.sql("""
        SELECT explanations.*, left(text, seen) AS text, truncated, rival AS actual
        FROM explanations JOIN _texts USING (text_id) JOIN _predictions USING (text_id)
        ORDER BY loss DESC, text_id
    """).to_pylist()
    return dict(zip((row["text_id"] for row in rows), _describe(run, rows), strict=True))


def _describe(run: Run, rows: list[Row]) -> list[Explanation]:
    """Add the words that the offsets stand for, and what the run says of each unit."""
    labels = run.sql("""
        SELECT layer, unit, verdict, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
        FROM alignments JOIN evidence USING (layer, unit) GROUP BY ALL
    """)
    by_unit = {(label["layer"], label["unit"]): label for label in labels.to_pylist()}
    fold = str.lower if run.settings["lowercase"] == "true" else str

    def quoted(span: Row, text: str) -> Row:
        return span | {"text": span["end"] and text[span["start"] : span["end"]]}

    def labelled(unit: Row, text: str) -> Row:
        label = by_unit.get((unit["layer"], unit["unit"]), {"verdict": None, "concepts": []})
        concepts, kinds = ([each[key] for each in label["concepts"]] for key in ("concept", "kind"))
        in_text = bool(Matcher(concepts, kinds).locate(text, fold))
        return quoted(unit, text) | label | {"in_text": in_text}

    return [
        Explanation(
            **{key: row[key] for key in row.keys() - {"text_id", "spans", "units"}},
            spans=[quoted(span, row["text"]) for span in row["spans"]],
            units=[labelled(unit, row["text"]) for unit in row["units"]],
        )
        for row in rows
    ]


def _text_with_id(run: Run, text_id: int) -> tuple[str, str | None]:
    count = run.sql("SELECT count(*) FROM texts")[0][0].as_py()
    if not 0 <= text_id < count:
        raise UserError(f"This run has no text {text_id}. Its ids are 0 to {count - 1}.")
    [row] = run.sql("SELECT text, label FROM texts WHERE text_id = ?", int(text_id)).to_pylist()
    return row["text"], row["label"]


def _class_called(label: str, model: Model) -> int:
    names = [name.casefold() for name in model.class_names]
    if (wanted := str(label).strip().casefold()) not in names:
        listing = ", ".join(model.class_names)
        raise UserError(f'{model.name} has no class "{label}". Its classes are {listing}.')
    return names.index(wanted)
