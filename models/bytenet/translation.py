"""Translating with a trained ByteNet, and scoring the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import torch

from ...common import UserError
from ...common.errors import require_extra
from ...common.files import PathLike
from ...common.option_types import File
from ...common.options import EncodingFlags, checked
from ...common.progress import Progress
from ...text.parallel_corpus import read_parallel, read_sentences
from ...text.tokenizers import CharacterTokenizer
from ..checkpoint import Checkpoint
from ..training import Padder, require_device
from .network import ByteNet

BATCH_SIZE = 128


@dataclass(frozen=True)
class Translation:
    texts: list[str]  # one for each line of the source
    scores: dict[str, float]  # those of `score`, if there were references


@checked
def translate(
    checkpoint: PathLike,
    source: PathLike,
    *,
    references: File | None = None,
    device: str = "cpu",
    **options: Unpack[EncodingFlags],
) -> Translation:
    """Translate each line of a file greedily, and score the result if there are references.

    Args:
        checkpoint: The folder of a ByteNet that unitgloss trained.
        source: A file with a sentence on each line, or - for standard input.
        references: A file with the right translations, against which to give BLEU and chrF.
        device: A PyTorch device, such as cuda.
    """
    require_device(device, "translate")
    encoding = options["encoding"]
    if references is None:
        return Translation(_translate(checkpoint, read_sentences(source, encoding), device), {})
    require_extra("translation", "Scoring translations")
    sources, wanted = zip(*read_parallel(source, references, encoding), strict=True)
    texts = _translate(checkpoint, sources, device)
    return Translation(texts, score(texts, wanted))


def score(texts: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """BLEU and chrF, and both again as if every line had been given another line's source.

    A text's translation depends on nothing else, so shuffling the results shuffles the sources.
    """
    from sacrebleu import BLEU, CHRF

    order = np.random.default_rng(0).permutation(len(texts))
    shuffled = [texts[index] for index in np.roll(order, 1)[np.argsort(order)]]
    return {
        prefix + name: metric.corpus_score(hypotheses, [references]).score
        for prefix, hypotheses in (("", texts), ("shuffled_", shuffled))
        for name, metric in (("bleu", BLEU()), ("chrf", CHRF()))
    }


@torch.inference_mode()
def _translate(directory: PathLike, sources: Sequence[str], device: str) -> list[str]:
    checkpoint = Checkpoint.load(directory)
    module, writer = checkpoint.module.to(device), checkpoint.target_tokenizer
    if not isinstance(module, ByteNet) or not isinstance(writer, CharacterTokenizer):
        raise UserError(
            f"{directory} is not a translation model. Make one with `unitgloss train bytenet`."
        )
    characters = np.array(["", "\ufffd", *writer.alphabet])  # by id, from padding and unknown
    tokens = checkpoint.tokenizer.encode(sources, max(map(len, sources)))
    padded = Padder(tokens, device)
    order = np.argsort(tokens.lengths, kind="stable")[sources.count("") :]

    texts = [""] * len(sources)
    with Progress("translate", "lines", len(order)) as progress:
        for batch in np.split(order, range(BATCH_SIZE, len(order), BATCH_SIZE)):
            for line, ids in zip(batch, module.greedy(padded(batch)).cpu().numpy(), strict=True):
                texts[line] = "".join(characters[ids])
            progress.advance(len(batch))
    return texts
