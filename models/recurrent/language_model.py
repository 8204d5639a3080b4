"""Training a word-level language model on running text."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np
import torch
from torch.nn.functional import cross_entropy, linear

from ...common import UserError
from ...common.arrays import Integers
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...common.option_types import Cap, Folder, Range, Share, Spelling
from ...common.options import checked, listed
from ...common.progress import note
from ...common.training_flags import Cell, Depth, Epochs, LearningRate, TrainingFlags, Width
from ...text.corpus import Corpus, corpus_rows
from ...text.flags import CorpusFlags
from ...text.sentences import split_sentences
from ...text.tokenizers.words import word_tokenizer
from ..checkpoint import Checkpoint
from ..training import hold_out, require_trainable
from ..training_loop import batches_of_like_length, fit
from .network import RecurrentNetwork
from .vocabulary import END_ID, UNKNOWN_ID, encode, words_in

PASSAGE = 64  # roughly how many tokens gradients flow through
MAX_LENGTH = 256
DRAWN_WORDS = 512


class LanguageFlags(CorpusFlags, TrainingFlags, total=False):
    """The shared options of `train_lm`."""


@checked
def train_lm(
    corpus: Corpus,
    out: Folder,
    *,
    cell: Cell = "lstm",
    layers: Depth = 2,
    units: Width = 200,
    words: Cap = 10_000,
    keep_words: Annotated[PathLike | Sequence[PathLike], Spelling("PATH", "several")] = (),
    dropout: Annotated[float, Range(0, below=1), Spelling("SHARE")] = 0.0,
    epochs: Epochs = 2,
    batch_size: Cap = 32,
    learning_rate: LearningRate = 5e-3,
    validation: Share = 0.005,
    **options: Unpack[LanguageFlags],
) -> dict[str, Any]:
    """Train a language model, write its checkpoint, and return the record of the training.

    Args:
        corpus: Files, folders, or - for standard input. In Python, also an iterable of texts.
        out: The checkpoint's folder. Unfinished training there resumes.
        cell: The kind of recurrent layer.
        layers: The number of recurrent layers.
        units: The size of each layer, and of the embedding.
        words: The model knows this many of the most frequent words.
        keep_words: It also knows the corpus's words that occur in these files, such as test suites.
        dropout: The share of the units that is dropped in training.
        epochs: The most epochs to train for.
        batch_size: Passages in a batch. Each has about 64 words.
        learning_rate: Adam's learning rate, at its peak.
        validation: The share of the sentences that is held out.
    """
    seed, device = options["seed"], options["device"]
    require_trainable(out, device)

    kept = words_in(listed(keep_words), options["encoding"])
    rows = corpus_rows(corpus, options)
    sentences = list(dict.fromkeys(split_sentences(row.text for row in rows)))
    if len(sentences) < 2:
        raise UserError("Training needs two or more distinct sentences.")
    parts = hold_out(len(sentences), validation, seed)
    vocabulary, stream = encode((sentences[i] for i in np.concatenate(parts)), words, kept)
    border = np.flatnonzero(stream == END_ID)[len(parts[0])]
    training, held_out = Passages(stream[: border + 1], device), Passages(stream[border:], device)
    unknown = float(np.mean(stream == UNKNOWN_ID))
    note(f"{border:,} tokens to train on, {len(vocabulary):,} words, {unknown:.1%} unknown.")

    arguments: dict[str, Any] = {"cell": cell, "vocabulary": len(vocabulary), "embedding": units}
    arguments |= {"units": units, "layers": layers, "dropout": dropout}
    torch.manual_seed(seed)
    module = RecurrentNetwork(**arguments).to(device)
    counts = torch.as_tensor(np.bincount(training.stream, minlength=len(vocabulary)) + 1.0)
    frequencies = (counts / counts.sum()).float().to(device)
    module.bias.data = frequencies.log()

    def validate() -> float:
        """The probability given to the next word, as a geometric mean."""
        total = 0.0
        for batch in held_out.batches(batch_size, np.random.default_rng(seed)):
            inputs, targets, real = held_out.take(batch)
            total += float(cross_entropy(module(inputs)[real], targets[real], reduction="sum"))
        return math.exp(-total / (len(held_out.stream) - 1))

    def loss(batch: Integers) -> torch.Tensor:
        inputs, targets, real = training.take(batch)
        return sampled_loss(module, module.top_states(inputs)[real], targets[real], frequencies)

    recipe = {
        "corpus": fingerprint(*sentences, *vocabulary),
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "validation": validation,
    }
    scores = fit(
        module,
        torch.optim.Adam(module.parameters(), learning_rate, betas=(0.9, 0.99), fused=True),
        batches=lambda rng: training.batches(batch_size, rng),
        loss=loss,
        validate=validate,
        recipe=recipe | arguments,
        directory=Path(out),
        epochs=epochs,
        patience=options["patience"],
        seed=seed,
        describe=lambda likelihood: f"perplexity {1 / likelihood:.1f}",
    )
    record = {**recipe, "tokens": int(border), "unknown": unknown, "epochs": len(scores)}
    record |= {"seed": seed, "validation_perplexity": 1 / max(scores)}
    origin = {"architecture": "recurrent", "arguments": arguments, "training": record}
    tokenizer = word_tokenizer({word: index for index, word in enumerate(vocabulary)})
    Checkpoint(module.cpu(), tokenizer, MAX_LENGTH, [], origin).save(Path(out))
    return record


class Passages:
    """A stream of tokens, cut between sentences. Only a very long sentence is itself cut."""

    def __init__(self, stream: Integers, device: str) -> None:
        self.stream, self._device = stream, device
        ends = np.flatnonzero(stream == END_ID)
        marks = np.arange(0, len(stream) - 1, PASSAGE)
        next_ends = ends[np.searchsorted(ends, marks)]
        cuts = np.union1d(np.where(next_ends - marks > 2 * PASSAGE, marks, next_ends), ends[-1])
        self._starts, self._lengths = cuts[:-1], np.diff(cuts)

    def batches(self, size: int, rng: np.random.Generator) -> list[Integers]:
        return batches_of_like_length(self._lengths, size, rng)

    def take(self, batch: Integers) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Inputs, next tokens, and a mask of what is not padding. Each is [batch, steps]."""
        lengths = self._lengths[batch, None]
        steps = np.arange(lengths.max() + 1)
        ids = self.stream.take(self._starts[batch, None] + steps, mode="clip")
        tokens, real = (torch.as_tensor(a, device=self._device) for a in (ids, steps < lengths))
        return tokens[:, :-1], tokens[:, 1:], real[:, :-1]


def sampled_loss(
    module: RecurrentNetwork, states: torch.Tensor, targets: torch.Tensor, frequencies: torch.Tensor
) -> torch.Tensor:
    """Cross-entropy over the batch's own words and a random sample (Jean et al. 2015).

    Each logit is lowered by the log of the chance that its word is included. The loss then has the
    same optimum as the full softmax, at a fraction of the cost.
    """
    size = len(frequencies)
    drawn = torch.randint(size, [DRAWN_WORDS], device=targets.device)
    words, places = torch.cat([targets, drawn]).unique(return_inverse=True)
    log_absent = len(targets) * torch.log1p(-frequencies[words])
    log_absent += DRAWN_WORDS * math.log1p(-1 / size)
    bias = module.bias[words] - torch.log(-torch.expm1(log_absent))
    logits = linear(states, module.readout.index_select(0, words), bias)
    return cross_entropy(logits, places[: len(targets)])
