"""How small recurrent networks evaluate arithmetic (Hupkes, Veldhoen and Zuidema 2018)."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np
import pyarrow as pa

from ..common import UserError
from ..common.errors import require_extra
from ..common.option_types import INT32, Folder, Names, Range, Spelling
from ..common.options import checked, comma_listed
from ..common.progress import note
from ..common.training_flags import ArithmeticFlags
from ..diagnostics import Result, probe
from ..diagnostics.diagnosis import diagnose
from ..export import export_model
from ..serving.backend import BackendOptions
from ..serving.graphs import Graph
from ..serving.model import INPUT, VALUE, Model, load_model
from ..text.arithmetic import STRATEGIES, TEST_LANGUAGES, TRAINING_LANGUAGES, expressions, value_of

CELLS = ("gru", "lstm", "srn")
PROBED_SHARE = 6  # a probe learns from every token, and so needs fewer expressions
TARGETS = [f"{strategy} {part}" for strategy in STRATEGIES for part in ("result", "mode")]

Languages = dict[str, list[list[str]]]


@checked
def study_arithmetic(
    out: Folder,
    *,
    cells: Names = CELLS,
    seeds: Annotated[int | Sequence[int], Range(1, INT32), Spelling("N,...", "commas")] = 5,
    examples: Annotated[int, Range(2 * PROBED_SHARE, INT32)] = 3000,
    **training: Unpack[ArithmeticFlags],
) -> Result:
    """Train and test networks of each cell, and probe the best one of the first cell.

    Args:
        out: The folder for checkpoints, models and a run. The same call resumes, and may add cells
            and seeds.
        cells: The kinds of recurrent layer. The first is probed.
        seeds: How many networks to train of each cell: one number, or one for each of `cells`.
        examples: Expressions of each language.
    """
    require_extra("torch", "The arithmetic study")
    cells = comma_listed(cells)
    if not cells or sorted(cells) != sorted(set(cells) & set(CELLS)):
        raise UserError(f"--cells takes any of {', '.join(CELLS)}, each once.")
    if np.size(seeds) not in (1, len(cells)):
        raise UserError("--seeds takes a number from 1, or one for each of --cells.")
    counts = np.broadcast_to(seeds, len(cells))
    models = [
        _trained(Path(out), cell, seed, examples=examples, **training)
        for cell, count in zip(cells, counts, strict=True)
        for seed in range(count)
    ]
    best = min(models[: counts[0]], key=lambda model: model.origin["training"]["validation_error"])
    db = Path(out, f"{best.name}.duckdb")

    few = examples // PROBED_SHARE
    probe(
        Path(out, "models", best.name),
        _annotated(_drawn(TRAINING_LANGUAGES, few, "training")),
        db,
        test=_annotated(_drawn(TEST_LANGUAGES, few, "test")),
        targets=TARGETS,
        layers=best.default_layers,
        group_column="language",
        name="strategies",
    )
    with diagnose(
        "arithmetic",
        best,
        db,
        data="expressions",
        items={},
        settings={"models": [model.hash for model in models], "examples": examples},
        options={"name": "errors"},
    ) as diagnosis:
        diagnosis.compute(
            "test", lambda: {"arithmetic_errors": _errors(models, examples)}, ["arithmetic_errors"]
        )
    return diagnosis.result


def _trained(out: Path, cell: Any, seed: int, **training: Any) -> Model:
    from ..models import train_arithmetic

    note(f"{cell.upper()}, seed {seed}")
    checkpoint, model = (out / folder / f"{cell}{seed}" for folder in ("checkpoints", "models"))
    train_arithmetic(checkpoint, cell=cell, seed=seed, **training)
    return load_model(export_model(checkpoint, model, overwrite=True))


def _drawn(languages: Sequence[str], count: int, purpose: str) -> Languages:
    return {language: expressions(language, count, purpose) for language in languages}


def _annotated(languages: Languages) -> pa.Table:
    """A table of the expressions, with each strategy's result and mode after every token."""
    rows = []
    for language, drawn in languages.items():
        for tokens in drawn:
            row: dict[str, object] = {"text": " ".join(tokens), "language": language}
            for name, strategy in STRATEGIES.items():
                steps = list(strategy(tokens))
                row[f"{name} result"] = [step.result for step in steps]
                row[f"{name} mode"] = ["+" if step.mode > 0 else "-" for step in steps]
            rows.append(row)
    return pa.Table.from_pylist(rows)


def _errors(models: Sequence[Model], examples: int) -> pa.Table:
    """Each model's mean squared error on each test language. The models share a tokenizer."""
    tests = {}
    for language, drawn in _drawn(TEST_LANGUAGES, examples, "test").items():
        tokens = models[0].tokenizer.encode(
            [" ".join(each) for each in drawn], models[0].max_length
        )
        tests[language] = tokens.ids.reshape(examples, -1), np.array(list(map(value_of, drawn)))
    rows = []
    for model in models:
        network = {name: model.origin["training"][name] for name in ("seed", "validation_error")}
        with closing(BackendOptions().open(model, 1)) as backend:
            for language, (ids, values) in tests.items():
                found = backend.run(Graph((VALUE,)), {INPUT: ids})[VALUE][:, 0]
                error = np.mean(np.square(found - values))
                rows.append({"cell": model.cell, "language": language, "error": error, **network})
    return pa.Table.from_pylist(rows)
