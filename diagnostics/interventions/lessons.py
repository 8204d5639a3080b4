"""The items that `intervene` edits, and the texts from which its probes learn a feature."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...analysis import Run, open_run
from ...analysis.stage_states import DONE
from ...common import UserError
from ...common.progress import note
from ...text.annotations import Annotated, Wanted, read_annotated
from ...text.files.cells import plain_label
from ...text.flags import PairFlags
from ...text.normalisation import normalise
from ...text.suites import PLURAL, SINGULAR, Suites
from ..probes.targets import number_of
from ..sequences.items import TEST, TRAIN, apart_from, sequences_table, shuffled_ranks
from ..sequences.verbs import NUMBER, VERB, WRONG_VERB, read_agreement, verb_of, verbs_table
from ..stages import Tables

FOLDS = 5
WRONG = "wrong value"  # among an item's values, beside the true one under NUMBER


@dataclass(frozen=True)
class Lesson:
    edited: Sequence[Annotated]
    classes: Sequence[str] | None  # of the feature, or None if it is a number
    folds: int
    tables: Tables


def number_lesson(
    data: Suites, train: Suites | None, limit: int | None, seed: int, options: PairFlags
) -> Lesson:
    """Grammatical number, learnt on the steps from each subject up to its verb."""
    items = edited = read_agreement(data, limit, options)
    if train is None:
        splits, folds = [TEST] * len(items), shuffled_ranks(items, seed) % FOLDS
    else:
        splits = apart_from(others := read_agreement(train, limit, options), items)
        items = others + items
        folds = np.where(np.array(splits) == TEST, 0, -1)
    windows = [
        range(item.anchor, verb_of(item)) if train is None or split == TRAIN else ()
        for item, split in zip(items, splits, strict=True)
    ]
    tables = {
        "_sequences": sequences_table(items, windows, splits),
        "_verbs": verbs_table(items).append_column("fold", pa.array(folds)),
    }
    return Lesson(edited, (SINGULAR, PLURAL), int(folds.max()) + 1, tables)


@dataclass(frozen=True)
class Feature:
    """One target of a finished `probe`, with the texts that it was trained on."""

    name: str
    texts: list[Annotated]
    samples: pa.Table  # `text` (an index of `texts`), `position`, `class` and `value`
    is_agreement: bool

    @property
    def classes(self) -> list[str] | None:
        classes = self.samples["class"]
        return None if classes.null_count else sorted(set(classes.to_pylist()))


def read_feature(db: Path, probe: str, target: str | None) -> Feature:
    key = f"probe:{normalise(probe).removeprefix('probe:')}"
    if not db.exists():
        raise UserError(f"There is no {db}. Run `unitgloss probe` with it as --db first.")
    with open_run(db) as run:
        name = _target_of(run, key, target)
        own = """
            FROM _probe_targets JOIN sequences USING (diagnosis, item_id)
            WHERE diagnosis = ? AND target = ? AND split = 'train'
        """
        columns = "item_id, text, words, anchor, source, line"
        rows = run.sql(f"SELECT DISTINCT {columns} {own} ORDER BY item_id", key, name).to_pylist()
        columns = "dense_rank() OVER (ORDER BY item_id) - 1 AS text, position, class, value"
        samples = run.sql(f"SELECT {columns} {own} ORDER BY item_id, position", key, name)
        is_agreement = len(run.sql("FROM _verbs WHERE diagnosis = ? LIMIT 1", key)) > 0
    texts = [
        Annotated(row["text"], row["words"], {}, None, row["anchor"], row["source"], row["line"])
        for row in rows
    ]
    return Feature(name, texts, samples, is_agreement)


def feature_lesson(
    data: Suites,
    feature: Feature,
    wrong_column: str | None,
    limit: int | None,
    seed: int,
    options: PairFlags,
) -> Lesson:
    """The items come first among the sequences, and then the probe's training texts."""
    if feature.is_agreement and wrong_column is None:
        items = read_agreement(data, limit, options)
    else:
        items = _read_pairs(data, feature, wrong_column, limit, options)
    items = _unseen(items, feature.texts)
    first, samples = len(items), feature.samples
    wanted: list[list[int]] = [[] for _ in range(first + len(feature.texts))]
    ids = first + samples["text"].to_numpy()
    for item, position in zip(ids, samples["position"].to_pylist(), strict=True):
        wanted[item].append(position)
    splits = [TEST] * first + [TRAIN] * len(feature.texts)
    tables = {
        "_sequences": sequences_table(items + feature.texts, wanted, splits),
        "_verbs": verbs_table(items).append_column("fold", pa.repeat(0, first)),
        "_probe_targets": samples.drop_columns("text").append_column("item_id", [ids]),
        "intervention_values": _values(items, feature, np.random.default_rng(seed)),
    }
    return Lesson(items, feature.classes, 1, tables)


def _target_of(run: Run, key: str, target: str | None) -> str:
    probes = {row["diagnosis"]: row for row in run.diagnoses() if row["command"] == "probe"}
    if key not in probes:
        raise UserError(
            f'{run.file} has no diagnosis "{key}". It has {", ".join(probes) or "none"}.'
        )
    if probes[key]["state"] != DONE:
        raise UserError(f"{key} is unfinished. Repeat its command first.")
    if json.loads(probes[key]["settings"])["pool"] != "last":
        raise UserError(f"{key} read means, and an edit is made at one token. Use --pool last.")
    names = "SELECT DISTINCT target FROM _probe_targets WHERE diagnosis = ? ORDER BY target"
    targets = run.sql(names, key)["target"].to_pylist()
    if target not in targets and (target is not None or len(targets) > 1):
        raise UserError(f"Give --target, with one of {key}'s: {', '.join(targets)}.")
    return target or str(targets[0])


def _read_pairs(
    data: Suites, feature: Feature, wrong_column: str | None, limit: int | None, options: PairFlags
) -> list[Annotated]:
    """Minimal pairs with a word to edit and its value. By default, a class is their group."""
    endings = (str(options.get(f"{name}_column") or name) for name in ("good", "bad"))
    columns = (*endings, feature.name, *filter(None, [wrong_column]))
    if len({name.lower() for name in columns}) < len(columns):
        raise UserError(f"These must be different columns: {', '.join(columns)}.")
    items, counts = [], Counter[str | None]()
    wanted = Wanted("prefix", columns, anchor="subject")
    for row in read_annotated(data, wanted, None, options["encoding"]):
        good, bad, *values = (normalise(str(value)) for value in row.values.values())
        if any(len(ending.split()) != 1 for ending in (good, bad)):
            raise UserError(f"{row.source}, line {row.line}: good and bad must be one word each.")
        own = dict(zip((NUMBER, WRONG), map(plain_label, values), strict=False))
        group = row.group or (own[NUMBER] if feature.classes else None)
        counts[group] += 1
        if limit is None or counts[group] <= limit:
            own |= {VERB: str(len(row.words)), WRONG_VERB: bad}
            text, words = f"{row.text} {good}", [*row.words, good]
            items.append(row._replace(text=text, words=words, values={**own}, group=group))
    if not items:
        raise UserError("The data holds no item.")
    return items


def _unseen(items: list[Annotated], trained: Sequence[Annotated]) -> list[Annotated]:
    """Less those whose words up to the choice begin a training text, and so have its states."""

    def start(item: Annotated, words: int) -> str:
        return " ".join(item.words[:words]).lower()

    lengths = set(map(verb_of, items))
    seen = {start(text, length) for text in trained for length in lengths}
    kept = [item for item in items if start(item, verb_of(item)) not in seen]
    if not kept:
        raise UserError("The probe was trained on every one of these items. Give others.")
    if len(kept) < len(items):
        note(f"Items left out, as the probe was trained on them: {len(items) - len(kept):,}.")
    return kept


def _values(items: Sequence[Annotated], feature: Feature, rng: np.random.Generator) -> pa.Table:
    """Where an item names no wrong value, it gets that of a random training sample."""
    classes = feature.classes
    trained = feature.samples["class" if classes else "value"].to_numpy()
    trues, wrongs = [], []
    for item in items:
        true, wrong = str(item.values[NUMBER]), item.values.get(WRONG)
        for value in {true, str(wrong or true)}:
            if classes is None:
                number_of(value, feature.name, item)
            elif value not in classes:
                raise UserError(
                    f'{item.source}, line {item.line}: "{value}" is not a class that the probe '
                    f"learned. Those are {', '.join(classes):.200}."
                )
        if not len(others := trained[trained != (true if classes else float(true))]):
            raise UserError(f'The probe was trained on only one value of "{feature.name}".')
        trues.append(true)
        wrongs.append(str(wrong or rng.choice(others)))
    return pa.table({"item_id": np.arange(len(items)), "true_value": trues, "wrong_value": wrongs})
