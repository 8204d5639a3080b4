"""Training VDCNN on a labelled corpus."""

from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import torch
from torch.nn.functional import cross_entropy

from ...common import UserError
from ...common.arrays import Integers
from ...common.hashes import fingerprint
from ...common.option_types import Cap, File, Folder, Share, Spelling
from ...common.options import checked
from ...common.training_flags import Epochs, LearningRate, TrainingFlags
from ...text.batches import equal_length_batches
from ...text.corpus import Corpus, corpus_rows
from ...text.flags import CorpusFlags
from ...text.tokenizers import CharacterTokenizer, Tokens
from ..checkpoint import Checkpoint, build_module
from ..training import Padder, require_trainable
from ..training_loop import batches_of_like_length, fit
from .labelled_corpus import Labelled, read_class_names
from .network import ALPHABET, MAX_LENGTH

SHORTEST_BATCH = 16  # batch norm needs two positions in the last stage, even for one short text
SCORING_TOKENS = 4096


class VdcnnFlags(CorpusFlags, TrainingFlags, total=False):
    """The shared options of `train_vdcnn`."""


@checked
def train_vdcnn(
    corpus: Corpus,
    out: Folder,
    *,
    depth: Literal[9, 17, 29] = 9,
    head: Literal["pooled", "paper"] = "pooled",
    shortcuts: bool = False,
    alphabet: Annotated[str, Spelling("CHARS")] = ALPHABET,
    epochs: Epochs = 10,
    batch_size: Cap = 64,
    learning_rate: LearningRate = 3e-3,
    crop: Cap = MAX_LENGTH,
    validation: Share = 0.05,
    test: Annotated[Corpus | None, Spelling("FILE")] = None,
    class_names: File | None = None,
    **options: Unpack[VdcnnFlags],
) -> dict[str, Any]:
    """Train a VDCNN classifier, write its checkpoint, and return the record of the training.

    Args:
        corpus: Files or folders of texts with their classes, or - for standard input.
        out: The checkpoint's folder. Unfinished training there resumes.
        depth: The number of convolution layers.
        head: One dense layer on the pooled units, or the paper's head.
        shortcuts: Add a residual connection around each block.
        alphabet: The characters that the model knows, in lower case.
        epochs: The most epochs to train for.
        batch_size: Texts in a batch.
        learning_rate: AdamW's learning rate, at its peak.
        crop: Train on only this many characters of each text.
        validation: The share of the texts that is held out.
        test: A corpus on which to score the final model.
        class_names: A file with a name on each line, in the order of the sorted classes.
    """
    seed, device, encoding = options["seed"], options["device"], options["encoding"]
    require_trainable(out, device)

    data = Labelled.from_rows(corpus_rows(corpus, options))
    labels = data.distinct_labels()
    if len(labels) < 2:
        raise UserError(f'Every text has the label "{labels[0]}". A classifier needs two or more.')
    classes = labels if class_names is None else read_class_names(class_names, labels, encoding)
    tokenizer = CharacterTokenizer(alphabet, lowercase=True)

    def encode(part: Labelled, length: int = MAX_LENGTH) -> tuple[Tokens, Integers]:
        return tokenizer.encode(part.texts, length), part.targets(labels)

    training, held_out = data.split(validation, seed)
    tokens, targets = encode(training, min(crop, MAX_LENGTH))
    padded = Padder(tokens, device, SHORTEST_BATCH)
    validation_set = encode(held_out)
    test_set = None
    if test is not None:
        whole = {**options, "limit": None, "label_file": None}
        test_set = encode(Labelled.from_rows(corpus_rows(test, whole)))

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
        patience=options["patience"],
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
