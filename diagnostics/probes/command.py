"""Diagnostic classifiers: what a linear map can read from a frozen model's states."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Literal, Unpack

import pyarrow as pa

from ...analysis.scripts import literal
from ...common.files import PathLike
from ...common.option_types import File, Share
from ...common.options import checked, comma_listed
from ...jobs.runs.texts import layers_table
from ...serving.backend import BackendOptions
from ...serving.graphs.untrained import FITTING_TEXTS, untrained_twin
from ...serving.model import NEXT_WORD, Layer, load_model
from ...text.annotations import Annotated, Annotations
from ..diagnosis import Diagnosis, Result, diagnose
from ..flags import AnnotatedFiles, FittingFlags, SequenceFlags, Targets
from ..sequences.data_options import Reading, check_steps, source_of
from ..sequences.items import TRAIN, UNUSED, apart_from, balanced, hold_out, sequences_table, within
from ..sequences.recorder import SHARD, choose_layers, choose_pool, record, stored_states
from ..sequences.verbs import NUMBER, judge_verbs, verb_of, verbs_table
from ..stages import Tables
from .generalisation import generalise
from .layer_probes import Fitting, fit_probes
from .samples import Samples
from .targets import Target, read_target

FITTED = ("probe_weights", "probe_units", "probe_predictions", "probe_masking")


class ProbeFlags(SequenceFlags, FittingFlags, total=False):
    """The shared options of `probe`."""


@checked
def probe(
    model: PathLike,
    data: Annotations,
    db: File,
    *,
    targets: Targets | None = None,
    kind: Literal["classes", "numbers"] | None = None,
    test: AnnotatedFiles | None = None,
    held_out: Share = 0.2,
    masking: bool = False,
    untrained: bool = True,
    **options: Unpack[ProbeFlags],
) -> Result:
    """Fit a probe for each target on each layer. Their held-out scores are in `probe_scores`.

    With `steps`, each step also gets a probe of its own.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Tables with a text and its targets, or CoNLL-U files.
        db: A new file, or any run of this model.
        targets: Columns with a value for each text, or for each word. By default, the class.
        kind: What the targets are. By default, it is recognised.
        test: Score on these files, and train on all of `data`.
        held_out: The share of the texts to score on.
        masking: Also score with only the most important units, and without them.
        untrained: Also probe an untrained twin of the model, as a baseline.
    """
    steps, limit, seed = options["steps"], options["limit"], options["seed"]
    agreement, penalty = options["agreement"], options["penalty"]
    loaded = load_model(model)
    chosen, pool = choose_layers(options["layers"], loaded), choose_pool(options["pool"], loaded)
    reading = Reading.from_flags(options, tuple(comma_listed(targets)) or None)

    items = reading.read(data)
    if test is None:
        splits = hold_out(items, held_out, seed)
    else:
        splits = apart_from(items, tested := reading.read(test))
        items += tested
    if agreement:
        splits = balanced(splits, [item.values[NUMBER] for item in items], seed)
    windows = _windows(items, check_steps(steps), agreement)
    names = [NUMBER] if agreement else dict.fromkeys(key for item in items for key in item.values)
    found = [read_target(each, items, windows, kind) for each in names]
    tables = _tables(items, splits, found) | {"_state_layers": layers_table(chosen)}
    how = Fitting(float(penalty), seed, windows is not None, masking)
    per_text = [target.name for target in found if not target.per_word]

    with diagnose(
        "probe",
        loaded,
        db,
        data=source_of(data),
        items=tables | ({"_verbs": verbs_table(items)} if agreement else {}),
        settings=asdict(how)
        | {"pool": pool, "untrained": untrained, "aligned": reading.aligned, "per_text": per_text}
        | {"steps": steps and list(steps), "held_out": held_out, "limit": limit},
        options=options,
        layers=chosen,
    ) as diagnosis:
        if agreement and NEXT_WORD in loaded.task_outputs:
            _group_by_verdict(diagnosis)
        record(diagnosis, chosen, pool)
        samples = Samples.of(diagnosis)
        if untrained and not diagnosis.has_done("untrained states"):
            texts = [item.text for item, split in zip(items, splits, strict=True) if split == TRAIN]
            twin = untrained_twin(loaded, texts[:: 1 + len(texts) // FITTING_TEXTS], seed)
            with diagnosis.on(
                twin, replace(BackendOptions.from_flags(**options), triton=None), options["ray"]
            ) as twins:
                record(twins, chosen, pool, untrained=True)
        for layer in chosen:
            fit = partial(_fit_layer, diagnosis, layer, samples, untrained, how)
            diagnosis.compute(f"fit {layer.name}", fit, FITTED, f"layer = {literal(layer.name)}")
        diagnosis.compute(
            "generalisation", partial(generalise, diagnosis, chosen, samples), ["_generalisation"]
        )
        diagnosis.sql("scores", "diagnostics/probe_scores", ["probe_scores"])
    return diagnosis.result


def _windows(
    items: Sequence[Annotated], steps: tuple[int, int] | None, agreement: bool
) -> list[range] | None:
    """The words at which targets are read, if they are read step by step."""
    if steps is not None:
        return [within(item, steps) for item in items]
    return [range(item.anchor, verb_of(item) + 1) for item in items] if agreement else None


def _tables(
    items: Sequence[Annotated], splits: Sequence[str], targets: Sequence[Target]
) -> dict[str, pa.Table]:
    """The tables of texts and targets to store. Only words that some target needs are marked."""
    rows = pa.concat_tables([target.rows for target in targets], promote_options="default")
    needed = rows.group_by("item_id").aggregate([("position", "distinct")]).to_pydict()
    wanted: list[list[int]] = [[] for _ in items]
    for item, positions in zip(needed["item_id"], needed["position_distinct"], strict=True):
        wanted[item] = [] if splits[item] == UNUSED else sorted(positions)
    return {"_sequences": sequences_table(items, wanted, splits), "_probe_targets": rows}


def _group_by_verdict(diagnosis: Diagnosis) -> None:
    diagnosis.shards(
        "verbs",
        work="diagnostics/verbs",
        writes="_verdicts",
        noun="items",
        shard_size=SHARD,
        task=judge_verbs,
    )
    diagnosis.sql("subsets", "diagnostics/verdict_subsets")


def _fit_layer(
    diagnosis: Diagnosis, layer: Layer, targets: Sequence[Samples], untrained: bool, how: Fitting
) -> Tables:
    trained = stored_states(diagnosis, layer)
    twins = stored_states(diagnosis, layer, untrained=True) if untrained else None
    parts: dict[str, list[pa.Table]] = {}
    for samples in targets:
        rows = samples.states
        tables = fit_probes(samples, trained[rows], None if twins is None else twins[rows], how)
        for name, table in tables.items():
            for column, value in (("target", samples.target), ("layer", layer.name)):
                table = table.append_column(column, pa.repeat(value, len(table)))
            parts.setdefault(name, []).append(table)
    return {name: pa.concat_tables(each, promote_options="default") for name, each in parts.items()}
