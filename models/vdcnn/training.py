"""Training VDCNN on a labelled corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from ...common import UserError
from ...common.arrays import Integers
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...text.batches import equal_length_batches
from ...text.corpus import Corpus, read_corpus
from ...text.files.columns import Column, Columns
from ...text.tokenizers import CharacterTokenizer, Tokens
from ..checkpoint import Checkpoint, build_module
from ..training import Padder, require_trainable
from ..training_loop import batches_of_like_length, fit
from .labelled_corpus import Labelled, read_class_names
from .network import ALPHABET, MAX_LENGTH

SHORTEST_BATCH = 16  # batch norm needs two positions in the last stage, even for one short text
SCORING_TOKENS = 4096


def train_vdcnn(
    corpus: Corpus,
    out: PathLike,
    *,
    depth: int = 9,
    head: str = "pooled",
    shortcuts: bool = False,
    alphabet: str = ALPHABET,
    epochs: int = 10,
    patience: int = 5,
    batch_size: int = 64,
    learning_rate: float = 3e-3,
    crop: int = MAX_LENGTH,
    validation: float = 0.05,
    test: Corpus | None = None,
    class_names: PathLike | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    format: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> dict[str, Any]:
    """Train a VDCNN, write its checkpoint to `out`, and return the record of the training.

    The same call again resumes. `unitgloss train vdcnn --help` describes the options.
    """
    require_at_least(1, epochs=epochs, patience=patience, batch_size=batch_size, crop=crop)
    require_at_least(1, limit=limit)
    require_at_least(0, seed=seed)
    require_trainable(out, validation, learning_rate, device)

    columns = Columns.from_options(text_column, label_column)
    data = Labelled.from_rows(read_corpus(corpus, columns, format, limit))
    labels = data.distinct_labels()
    if len(labels) < 2:
        raise UserError(f'Every text has the label "{labels[0]}". A classifier needs two or more.')
    classes = labels if class_names is None else read_class_names(class_names, labels)
    tokenizer = CharacterTokenizer(alphabet, lowercase=True)

    def encode(part: Labelled, length: int = MAX_LENGTH) -> tuple[Tokens, Integers]:
        return tokenizer.encode(part.texts, length), part.targets(labels)

    training, held_out = data.split(validation, seed)
    tokens, targets = encode(training, min(crop, MAX_LENGTH))
    padded = Padder(tokens, device, SHORTEST_BATCH)
    validation_set = encode(held_out)
    test_set = None
    if test is not None:
        test_set = encode(Labelled.from_rows(read_corpus(test, columns, format)))

    arguments = {"vocabulary": tokenizer.size, "classes": len(labels)}
    origin: dict[str, Any] = {
        "architecture": "vdcnn",
        "arguments": {**arguments, "depth": depth, "head": head, "shortcuts": shortcuts},
    }
    torch.manual_seed(seed)
    module = build_module(origin).to(device)

    def loss(batch: Integers) -> torch.Tensor:
        wanted = torch.as_tensor(targets[batch], device=device)
        return cross_entropy(module(padded(batch)), wanted, label_smoothing=0.1)

    recipe = {
        "corpus": fingerprint(*data.texts, *data.labels),
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "crop": crop,
        "validation": validation,
    }
    scores = fit(
        module,
        torch.optim.AdamW(module.parameters(), learning_rate, weight_decay=0.05),
        batches=lambda rng: batches_of_like_length(tokens.lengths, batch_size, rng),
        loss=loss,
        validate=lambda: accuracy(module, *validation_set),
        recipe={**recipe, **origin["arguments"], "alphabet": alphabet},
        directory=Path(out),
        epochs=epochs,
        patience=patience,
        seed=seed,
    )
    record = {**recipe, "texts": len(training.texts), "epochs": len(scores), "seed": seed}
    record |= {"labels": labels, "validation_accuracy": max(scores)}
    if test_set is not None:
        record["test_accuracy"] = accuracy(module, *test_set)
    origin["training"] = record
    Checkpoint(module.cpu(), tokenizer, MAX_LENGTH, classes, origin).save(Path(out))
    return record


@torch.inference_mode()
def accuracy(module: torch.nn.Module, tokens: Tokens, targets: Integers) -> float:
    """The share of texts classified correctly, each whole and unpadded."""
    device = next(module.parameters()).device
    correct = 0
    for texts, ids in equal_length_batches(tokens, SCORING_TOKENS):
        predicted = module(torch.as_tensor(ids, device=device)).argmax(1).cpu().numpy()
        correct += int((predicted == targets[texts]).sum())
    return correct / len(targets)
