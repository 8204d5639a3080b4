"""Making a loaded module into its untrained twin, by the rules of `graphs/untrained.py`."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...text.batches import equal_length_batches
from ..graphs.untrained import FITTING_TOKENS
from ..model import INPUT
from .recipe import Tap, Twin
from .runner import Runner
from .taps import tapped


@torch.no_grad()
def draw_weights(module: nn.Module, seed: int) -> None:
    """A matrix is drawn at its own scale, a gain is 1 and a bias is 0.

    NumPy draws them. PyTorch with the seed of the training would give back its first weights.
    """
    rng = np.random.default_rng(seed)
    for path, weight in module.named_parameters():
        if not weight.is_floating_point() or weight.numel() == 1:
            continue
        owner, _, name = path.rpartition(".")
        part = module.get_submodule(owner)
        is_norm = "norm" in type(part).__name__.lower()
        if "bias" in name or name in ("b", "beta"):
            weight.data = torch.zeros_like(weight)
        elif is_norm or (weight.dim() == 1 and name in ("weight", "gain", "gamma", "scale")):
            weight.data = torch.zeros_like(weight)
            if not _adds_one(part, weight):
                weight.data = torch.ones_like(weight)
        elif not (isinstance(part, nn.Embedding) and _is_one_hot(weight)):
            scale = torch.linalg.vector_norm(weight, dtype=torch.float32) / weight.numel() ** 0.5
            drawn = torch.from_numpy(rng.standard_normal(tuple(weight.shape), np.float32))
            weight.data = drawn.mul_(scale).to(weight.dtype)


@torch.inference_mode()
def fit_norms(runner: Runner, twin: Twin) -> None:
    """One after another, as each one's input depends on those before it."""
    model, module = runner.model, runner.module
    norms = {
        path: part
        for path, part in module.named_modules()
        if isinstance(part, _BatchNorm) and part.track_running_stats
    }
    if not norms:
        return
    tokens = model.tokenizer.encode(twin.texts, model.max_length)
    shortest = model.min_length_for(model.task_outputs)
    cut = equal_length_batches(tokens, FITTING_TOKENS, shortest, model.tokenizer.padding)
    batches = [runner.batch({INPUT: ids}) for _, ids in cut]

    order: list[str] = []  # those that come before the last layer, which alone change the layers
    noting = [(Tap(path), partial(lambda path, _: order.append(path), path)) for path in norms]
    assert model.recipe is not None
    with tapped(module, noting, stop=False):
        taps = (reading.tap for reading in model.recipe.readings.values())
        runner.visit(batches[0], [(tap, lambda _: None) for tap in taps])
    for path in order:
        moments: list[Tensor] = []
        for batch in batches:
            runner.visit(batch, [(Tap(path, "input"), partial(_add_moments, moments))])
        count, total, squares = torch.stack(moments).sum(0)
        mean = total / count
        norms[path].get_buffer("running_mean").copy_(mean)
        norms[path].get_buffer("running_var").copy_((squares / count - mean**2).clamp(min=0))


def _add_moments(moments: list[Tensor], tensor: Tensor) -> None:
    by_channel = tensor.transpose(0, 1).flatten(1).double()
    moments.append(torch.stack([by_channel.pow(power).sum(1) for power in range(3)]))


def _adds_one(norm: nn.Module, zeros: Tensor) -> bool:
    """Whether a norm multiplies by 1 + its weight, as Gemma's does."""
    if not type(norm).__module__.startswith("transformers."):
        return False
    values = torch.arange(zeros.numel()).to(zeros.dtype).reshape(1, 1, *zeros.shape)
    try:
        return bool(norm(values).any())
    except (RuntimeError, TypeError):  # it is no plain norm
        return False


def _is_one_hot(table: Tensor) -> bool:
    return bool(((table == 0) | (table == 1)).all())
