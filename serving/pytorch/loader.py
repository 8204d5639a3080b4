"""From a recipe to a module on a device."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from rich.filesize import decimal
from safetensors.torch import load_file
from torch import nn

from ...common import UserError
from ...common.arrays import Floats
from ...common.errors import require_extra
from ...models.checkpoint import build_module
from ..memory import machine_bytes
from ..model import Model
from .factories import build, unwrapped
from .half_weights import widen_on_use
from .recipe import FACTORY, TRANSFORMERS, Recipe
from .trust import refusal
from .twin import draw_weights
from .weights import STATE

HALVES = (torch.bfloat16, torch.float16)
LARGE = 2**28  # parameters, which take a gigabyte in float32
CPU = torch.device("cpu")


def choose_device(device: str, fp16: bool) -> tuple[torch.device, torch.dtype]:
    """Half precision is bfloat16, in which no activation overflows, on a GPU that has it."""
    if device == "cpu":
        return CPU, torch.float32
    if not torch.cuda.is_available():
        cause = "PyTorch finds no GPU that it can use. Check that nvidia-smi lists one"
        if not torch.backends.cuda.is_built():
            cause = "this PyTorch is built for the CPU only. Install a build for CUDA"
        raise UserError(f"--device cuda cannot work: {cause}.")
    half = torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    return torch.device("cuda", torch.cuda.current_device()), half if fp16 else torch.float32


def load_module(
    model: Model, device: torch.device = CPU, dtype: torch.dtype = torch.float32
) -> nn.Module:
    recipe = model.recipe
    assert recipe is not None
    if not recipe.trusted:
        raise refusal(model.name, recipe.factory)
    if device != CPU:
        _require_gpu_memory(model.name, recipe.parameters, dtype)
    recipe.weights.verify()
    if recipe.builder == TRANSFORMERS:
        require_extra("transformers", model.name)
        from .pretrained import load_config

        revision = {"revision": recipe.weights.revision}
        config = load_config(recipe.weights.place, **revision)
        widen = device == CPU and recipe.twin is None
        module = load_transformer(config, recipe.parameters, dtype, widen, **revision)
    else:
        _require_memory(model.name, recipe.parameters, torch.float32)
        module = _load_own(model.name, recipe).to(dtype)
    if recipe.twin is not None:
        draw_weights(module, recipe.twin.seed)
    return module.eval().requires_grad_(False).to(device)


def embedding_table(model: Model) -> Floats | None:
    """[tokens, width]: the first table with a row for each id, if the module has one."""
    size = model.tokenizer.size
    tables = (part for part in load_module(model).modules() if isinstance(part, nn.Embedding))
    table = next((part for part in tables if part.num_embeddings >= size), None)
    return None if table is None else table.weight[:size].float().numpy()


def _load_own(name: str, recipe: Recipe) -> nn.Module:
    """A factory's module or one of ours, with the weights that are in the model directory."""
    try:
        if recipe.builder == FACTORY:
            with torch.no_grad():  # or a weight norm's result could not be copied
                module = unwrapped(build(str(recipe.factory))).to(CPU, torch.float32)
            if recipe.twin is not None:  # a factory may give the same module each time
                module = deepcopy(module)
        else:
            module = build_module(recipe.network or {})
        module.load_state_dict(load_file(Path(recipe.weights.place, STATE)))
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(
            f"The weights of {name} no longer fit what builds it. Export it again."
        ) from error
    return module


def load_transformer(
    config: Any, parameters: int, dtype: torch.dtype, widen: bool, **options: Any
) -> nn.Module:
    """With `widen`, a large model that was saved in half precision stays so in memory, and each
    matrix is widened to float32 only while it is used. The results are the same."""
    from .pretrained import load_pretrained, stored_dtypes, with_padding_id

    config.use_cache = config.get_text_config().use_cache = False
    saved = config.dtype
    if widen and parameters > LARGE and saved in HALVES:
        _require_memory(config.name_or_path, parameters, saved)
        module = load_pretrained(config, saved, **options)
        # What has been rounded cannot be made exact again: a weight that is stored in another type
        # than config.json says, or a constant that the model has worked out in half precision.
        as_stored = stored_dtypes(config.name_or_path, **options) == {saved}
        if as_stored and not any(buffer.dtype in HALVES for buffer in module.buffers()):
            widen_on_use(module)
            return with_padding_id(module)
        del module
    _require_memory(config.name_or_path, parameters, dtype)
    return with_padding_id(load_pretrained(config, dtype, **options))


def _require_memory(name: str, parameters: int, dtype: torch.dtype) -> None:
    if (needed := parameters * dtype.itemsize) > (total := machine_bytes()):
        raise UserError(
            f"The weights of {name} take {decimal(needed)}, and this machine has {decimal(total)} "
            "of memory. Nothing was loaded."
        )


def _require_gpu_memory(name: str, parameters: int, dtype: torch.dtype) -> None:
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info()
    if (needed := parameters * dtype.itemsize) > free:
        halved = dtype == torch.float32 and needed // 2 < free
        raise UserError(
            f"The weights of {name} take {decimal(needed)}, and the GPU has {decimal(free)} free. "
            + ("Give --fp16, which halves them." if halved else "Nothing was loaded.")
        )
