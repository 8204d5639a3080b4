"""Agreement items as sentences that are aligned at their subjects, and their two verb forms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.arrays import Integers
from ...common.progress import note
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.model import Model
from ...text.annotations import Annotated, Annotations, paths_of
from ...text.batches import equal_length_batches
from ...text.flags import PairFlags
from ...text.suites import read_suites
from ..behaviour.surprisal import Reader

NUMBER, VERB, WRONG_VERB = "number", "verb", "wrong verb"  # among an item's values


def read_agreement(data: Annotations, limit: int | None, options: PairFlags) -> list[Annotated]:
    """The items that name their subject and its number. Their group is their condition."""
    if (paths := paths_of(data)) is None:
        raise UserError("Agreement items come from files, and not from a table.")
    items = list(read_suites(paths, limit, options=options))
    several = len({item.suite for item in items}) > 1
    found = [
        Annotated(
            text := " ".join(filter(None, (item.prefix, item.good, item.rest))),
            text.split(),
            {NUMBER: item.number, VERB: str(len(item.prefix.split())), WRONG_VERB: item.bad},
            (f"{item.suite} " * several + item.condition).strip() or None,
            item.subject,
            item.source,
            item.line or 0,
            telling=len(item.prefix.split()),  # one prefix gives the same states with any verb
        )
        for item in items
        if item.number is not None and item.subject is not None and " " not in item.good
    ]
    if not found:
        raise UserError(
            "None of these items names its subject and that subject's number. Give Giulianelli's, "
            "Lakretz's or Gulordava's files, or \"agreement\" for generated ones."
        )
    if lacking := len(items) - len(found):
        note(f"Items left out, as they do not name a subject and its number: {lacking:,}.")
    return found


def verb_of(item: Annotated) -> int:
    return int(str(item.values[VERB]))


def verbs_table(items: Sequence[Annotated]) -> pa.Table:
    return pa.table(
        {
            "item_id": np.arange(len(items)),
            "verb": [verb_of(item) for item in items],
            "wrong_verb": [item.values[WRONG_VERB] for item in items],
            "number": [item.values[NUMBER] for item in items],
        }
    )


class Choice(NamedTuple):
    prefixes: list[str]
    forms: Integers  # [items, 2]: right and wrong; NO_WORD unless each is one known token

    @property
    def known(self) -> Integers:
        return np.flatnonzero(self.forms[:, 0] != NO_WORD)


def choice_of(model: Model, shard: pa.Table) -> Choice:
    """The choice between verb forms, from a shard's columns `words`, `verb` and `wrong_verb`."""
    items = shard.select(["words", "verb"]).to_pylist()
    prefixes = [" ".join(item["words"][: item["verb"]]) for item in items]
    rights = [item["words"][item["verb"]] for item in items]
    return choice_between(model, prefixes, rights, shard["wrong_verb"].to_pylist())


def choice_between(
    model: Model, prefixes: list[str], rights: Sequence[str], wrongs: Sequence[str]
) -> Choice:
    before = model.tokenizer.encode(prefixes, model.max_length).lengths
    forms = np.full((len(prefixes), 2), NO_WORD)
    for column, verbs in enumerate((rights, wrongs)):
        texts = list(map(" ".join, zip(prefixes, verbs, strict=True)))
        tokens = model.tokenizer.encode(texts, model.max_length + 1)
        single = (tokens.lengths == before + 1) & (before > 0) & (before < model.max_length)
        forms[single, column] = tokens.ids[(tokens.starts + before)[single]]
    forms[((forms == NO_WORD) | (forms == model.tokenizer.unknown)).any(axis=1)] = NO_WORD
    return Choice(prefixes, forms)


def judge_verbs(inference: Inference, shard: pa.Table) -> pa.Table:
    """Whether the model prefers the correct verb form, for the items whose forms it knows."""
    choice = choice_of(inference.model, shard)
    tokens, forms = inference.encode(choice.prefixes).take(choice.known), choice.forms[choice.known]
    reader, correct = Reader(inference), np.zeros(len(forms), bool)
    for rows, ids in equal_length_batches(tokens, inference.backend.batch_tokens):
        read = np.insert(ids, [0] * len(reader.start), reader.start, axis=1)
        words = np.full((*read.shape, 2), NO_WORD)
        words[:, -1] = forms[rows]
        right, wrong = reader.log_probabilities(read, words)[:, -1].T
        correct[rows] = right > wrong
    return pa.table({"item_id": shard["item_id"].take(choice.known), "correct": correct})
