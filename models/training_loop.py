"""The training loop of every architecture: schedule, validation, early stopping and resuming."""

import json
import math
import time
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ..common import UserError
from ..common.errors import require_format
from ..common.files import atomic
from ..common.progress import Progress, note

STATE_FILE = "training_state.safetensors"
FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 120
WARM_UP = 0.15  # share of training over which the learning rate rises

Batch = TypeVar("Batch", bound=Sized)


@dataclass
class State:
    """How far training has come."""

    recipe: dict[str, Any]
    step: int = 0  # batches done in the current epoch
    scores: list[float] = field(default_factory=list)  # one per finished epoch

    @property
    def epochs_since_best(self) -> int:
        return len(self.scores) - 1 - int(np.argmax(self.scores)) if self.scores else 0


def fit(
    module: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    *,
    batches: Callable[[np.random.Generator], Sequence[Batch]],
    loss: Callable[[Batch], torch.Tensor],
    validate: Callable[[], float],
    recipe: dict[str, Any],
    directory: Path,
    epochs: int,
    patience: int,
    seed: int,
    describe: Callable[[float], str] = "score {:.2%}".format,
) -> list[float]:
    """Train, leave `module` with its best weights, and return each epoch's validation score.

    Randomness is a function of the seed, the epoch and the step, so training that resumes from
    `directory` ends with the weights of training that never stopped. `recipe` holds whatever else
    decides the result, and resuming under another is refused.
    """
    recipe = json.loads(json.dumps({**recipe, "epochs": epochs, "seed": seed}))
    path = directory / STATE_FILE
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    state, best = (
        _restore(path, recipe, module, optimizer) if path.exists() else (State(recipe), {})
    )

    while len(state.scores) < epochs and state.epochs_since_best < patience:
        epoch = len(state.scores)
        plan = batches(np.random.default_rng([seed, epoch]))
        sizes = [len(batch) for batch in plan]
        label = f"epoch {epoch + 1}/{epochs}"
        saved_at = time.monotonic()
        module.train()
        with Progress(label, "texts", sum(sizes), sum(sizes[: state.step])) as progress:
            for batch in plan[state.step :]:
                share = _rate_share((epoch + (state.step + 0.5) / len(plan)) / epochs)
                for group, peak in zip(optimizer.param_groups, peak_rates, strict=True):
                    group["lr"] = peak * share
                torch.manual_seed(np.random.default_rng([seed, epoch, state.step]).integers(2**62))
                optimizer.zero_grad()
                loss(batch).backward()
                if not torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0).isfinite():
                    raise UserError("Training diverged. Start afresh with a lower --learning-rate.")
                optimizer.step()
                state.step += 1
                progress.advance(len(batch))
                if time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                    _save(path, state, best, module, optimizer)
                    saved_at = time.monotonic()

        module.eval()
        with torch.no_grad():
            state.scores.append(validate())
        state.step = 0
        if state.epochs_since_best == 0:
            best = {name: value.clone() for name, value in module.state_dict().items()}
        _save(path, state, best, module, optimizer)
        latest, highest = describe(state.scores[-1]), describe(max(state.scores))
        note(f"{label}: validation {latest}, best {highest}")

    if len(state.scores) < epochs:
        note(f"Stopped early: no better score in {state.epochs_since_best} epochs.")
    if state.scores:
        module.load_state_dict(best)
    module.eval()
    return state.scores


def batches_of_like_length(
    lengths: NDArray[np.int64], size: int, rng: np.random.Generator
) -> list[NDArray[np.int64]]:
    """Shuffled batches of indices. Sorting within pools keeps padding low and batches varied."""
    order = rng.permutation(len(lengths))
    pools = np.split(order, range(32 * size, len(order), 32 * size))
    order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
    batches = np.split(order, range(size, len(order), size))
    return [batches[index] for index in rng.permutation(len(batches))]


def _rate_share(progress: float) -> float:
    """One cycle: a linear rise to the peak learning rate, then a cosine fall to zero."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


def _save(
    path: Path,
    state: State,
    best: dict[str, torch.Tensor],
    module: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
) -> None:
    groups = {"module": module.state_dict(), "best": best}
    groups |= {str(index): moments for index, moments in optimizer.state_dict()["state"].items()}
    tensors = {
        f"{group}/{name}": value.contiguous()
        for group, members in groups.items()
        for name, value in members.items()
    }
    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(asdict(state))}
    with atomic(path) as draft:
        save_file(tensors, draft, metadata)


def _restore(
    path: Path, recipe: dict[str, Any], module: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[State, dict[str, torch.Tensor]]:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key)
    except SafetensorError as error:
        raise UserError(f"{path} is damaged. Remove it to train afresh.") from error
    require_format(metadata["format_version"], FORMAT_VERSION, path)
    state = State(**json.loads(metadata["state"]))
    if changed := [name for name, value in recipe.items() if state.recipe.get(name) != value]:
        raise UserError(
            f"{path.parent} holds training with another {', '.join(changed)}. "
            "Repeat its command to resume it, or choose another --out."
        )
    module.load_state_dict(groups.pop("module"))
    best = groups.pop("best", {})
    moments = {int(index): members for index, members in groups.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    note(f"Resuming after {len(state.scores)} epochs and {state.step} batches.")
    return state, best
