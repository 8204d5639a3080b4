"""How much of each prediction is due to each earlier token."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

import pyarrow as pa

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Count, File, Texts
from ...common.options import checked, listed
from ...common.progress import note_left_out
from ...serving.graphs.next_words import NO_WORD
from ...serving.model import NEXT_WORD, Model, load_model
from ...serving.network import Network
from ...text.corpus import IN_PYTHON, read_corpus
from ...text.files.columns import Columns
from ...text.flags import Format, SomeColumns
from ...text.normalisation import normalise
from ...text.sentences import UNKNOWN
from ...text.suites import Item, read_suites
from ...text.suites.item import PAIR
from ..behaviour.questions import require_language_model
from ..diagnosis import Data, Result, diagnose
from ..flags import DiagnosisFlags
from ..sequences.recorder import token_spans
from ..sequences.verbs import choice_between
from .contributions import contributions

SHARD = 2048  # foci

Record = dict[str, Any]


@checked
def decompose(
    model: PathLike,
    data: Data | None,
    db: File,
    *,
    text: Texts = (),
    agreement: bool = False,
    focus: Texts = (),
    text_column: SomeColumns | None = None,
    format: Format | None = None,
    limit: Count | None = None,
    **options: Unpack[DiagnosisFlags],
) -> Result:
    """Split a recurrent network's predictions among the tokens before them, into `contributions`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files of texts. In Python, also an iterable of texts.
        db: A new file, or any run of this model.
        text: A sentence, in place of `data`. Several may be given.
        agreement: `data` is minimal pairs. Split the right verb's lead over the wrong one.
        focus: Also take this phrase as a whole. Several may be given.
        text_column: A name, or a number from 1. By default, it is recognised.
        format: As for `explain`. By default, it follows from each file's name or content.
        limit: Take only this many texts, or this many pairs of each condition.
    """
    if (data is None) == (not text):
        raise UserError("Give DATA, or else --text.")
    if agreement and (text or format or text_column is not None):
        raise UserError("--agreement reads test items, without --text, --text-column or --format.")
    loaded, phrases = load_model(model), _normalised(focus)
    Network.of(loaded)
    if data is None:
        data, items = "text", _usable(_text(loaded, each) for each in _normalised(text)[:limit])
    elif agreement:
        require_language_model(loaded)
        items = _usable(_pairs(loaded, read_suites(data, limit, options=options)))
    else:
        columns = Columns.from_options(text_column, None)
        rows = list(read_corpus(data, columns, format, limit, encoding=options["encoding"]))
        items = _usable(_text(loaded, row.text) for row in rows)
        data = "text" if rows[0].source == IN_PYTHON else data
    with diagnose(
        "decompose",
        loaded,
        db,
        data=data,
        items={"_decomposed": pa.Table.from_pylist(items), "_foci": _foci(loaded, items, phrases)},
        settings={"agreement": agreement, "focus": phrases, "limit": limit},
        options=options,
    ) as diagnosis:
        diagnosis.shards(
            "split",
            work="diagnostics/decompose",
            writes="_contributions",
            noun="foci",
            shard_size=SHARD,
            task=contributions,
        )
    return diagnosis.result


def _normalised(texts: str | Sequence[str]) -> list[str]:
    return list(map(normalise, listed(texts)))


def _text(model: Model, text: str) -> Record | str:
    """The item for a text, or the reason to leave it out.

    For a language model, each next token's logit is decomposed. Otherwise, the single output is.
    """
    item = _tokenized(model, text)
    if NEXT_WORD in model.task_outputs:
        item |= {"word_ids": item["ids"][1:], "words": item["tokens"][1:]}
    else:
        item["word_ids"] = [0] * len(item["ids"])
    return item if item["word_ids"] else "too short"


def _pairs(model: Model, suites: Iterable[Item]) -> Iterator[Record | str]:
    """Items that decompose the correct verb's logit minus the wrong one's, at each prefix token."""
    items = list(suites)
    pairs = [item for item in items if item.formula == PAIR and item.prefix]
    yield from ["not a prefix with two endings"] * (len(items) - len(pairs))
    texts = [x.prefix for x in pairs], [x.good for x in pairs], [x.bad for x in pairs]
    for pair, (good, bad) in zip(pairs, choice_between(model, *texts).forms.tolist(), strict=True):
        if good == NO_WORD:
            yield "with an ending that is not one known token"
            continue
        item = _tokenized(model, pair.prefix)
        length = len(item["ids"])
        item |= {"suite": pair.suite, "condition": pair.condition, "subject": pair.subject}
        item |= {"word_ids": [good] * length, "words": [pair.good] * length}
        yield item | {"rival_id": bad, "rival": pair.bad}


def _tokenized(model: Model, text: str) -> Record:
    tokenizer = model.tokenizer
    ids = tokenizer.encode([text], model.max_length).ids.tolist()
    tokens = [
        UNKNOWN if token == tokenizer.unknown else text[start:end]
        for token, (start, end) in zip(ids, tokenizer.spans(text, model.max_length), strict=True)
    ]
    return {"text": text, "ids": ids, "tokens": tokens, "rival_id": NO_WORD}


def _usable(found: Iterable[Record | str]) -> list[Record]:
    """Number the usable items. Each string in `found` is the reason why one was left out."""
    items: list[Record] = []
    left_out = Counter[str]()
    for item in found:
        if isinstance(item, str):
            left_out[item] += 1
        else:
            items.append({"item_id": len(items), **item})
    note_left_out("items", left_out)
    if not items:
        raise UserError("There is nothing to decompose.")
    return items


def _foci(model: Model, items: list[Record], phrases: Sequence[str]) -> pa.Table:
    """A table of each item's foci. A focus covers the tokens from `first` to just before `stop`."""
    wanted = {phrase: _tokenized(model, phrase)["ids"] for phrase in phrases}
    if unknown := [phrase for phrase, ids in wanted.items() if model.tokenizer.unknown in ids]:
        raise UserError(f'--focus "{unknown[0]}" has a word that {model.name} does not know.')
    unseen, rows = dict.fromkeys(phrases), []
    for item in items:
        steps = range(len(item["word_ids"]))
        foci = [("start", 0, 0), ("biases", 0, 0), *(("token", at, at + 1) for at in steps)]
        if item.get("subject") is not None:
            first, last = token_spans(model, item["text"].split())[item["subject"]].tolist()
            foci.append(("subject", first, last + 1))
        for phrase, ids in wanted.items():
            for at in (at for at in steps if ids and item["ids"][at : at + len(ids)] == ids):
                foci.append(("phrase", at, at + len(ids)))
                unseen.pop(phrase, None)
        rows += [(item["item_id"], number, *each) for number, each in enumerate(foci)]
    if unseen:
        raise UserError(
            f'--focus "{next(iter(unseen))}" does not occur before a prediction in any item.'
        )
    return pa.table(list(zip(*rows, strict=True)), ["item_id", "focus_id", "kind", "first", "stop"])
