"""A user's module, from the name of what builds it and a file of weights."""

import pkgutil
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from ...common import UserError
from ...common.errors import first_line

PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net")


def full_name(name: str) -> str:
    """A factory's name after the folder in which it is looked for, so that it holds anywhere."""
    place, _, attribute = name.rpartition(":")
    return f"{Path(place).parent.resolve() / Path(place).name}:{attribute}"


def build(name: str) -> nn.Module:
    """`name` is package.module:factory or file.py:factory, where a factory takes no arguments."""
    place, _, attribute = name.rpartition(":")
    sys.path.insert(0, folder := str(Path(place).parent.resolve()))
    try:
        if place.endswith(".py"):
            factory = runpy.run_path(place)[attribute]
        else:
            factory = pkgutil.resolve_name(f"{Path(place).name}:{attribute}")
        module = factory if isinstance(factory, nn.Module) else factory()
    except Exception as error:  # the user's code may raise anything
        raise UserError(
            f"Cannot build {name}: {type(error).__name__}: {first_line(error)}\n"
            "Name a class or function that takes no arguments and returns the module."
        ) from error
    finally:
        sys.path.remove(folder)
    if not isinstance(module, nn.Module):
        raise UserError(f"{name} gives a {type(module).__name__}, not a torch.nn.Module.")
    return module


def unwrapped(module: nn.Module) -> nn.Module:
    """The module inside any wrappers of torch.compile and DataParallel."""
    while hasattr(module, "_orig_mod") or isinstance(module, PARALLEL):
        module = next(module.children())
    return module


def load_weights(module: nn.Module, path: Path) -> None:
    weights = _read(path)
    for wrapper in WRAPPERS:
        if isinstance(weights, Mapping) and isinstance(weights.get(wrapper), Mapping):
            weights = weights[wrapper]
    if not isinstance(weights, Mapping):
        raise UserError(f"{path} holds a {type(weights).__name__}, not a state_dict.")
    try:
        module.load_state_dict(_unprefixed(weights, module))
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise UserError(f"{path} does not fit {type(module).__name__}: {reason:.300}") from error


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        return load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        raise UserError(
            f"{path} is damaged, or holds more than tensors, which is unsafe to load. "
            "Save the weights with torch.save(model.state_dict(), ...), or as safetensors."
        ) from error


def _unprefixed(weights: Mapping[str, Any], module: nn.Module) -> Mapping[str, Any]:
    """DataParallel, torch.compile and Lightning each put a name before every weight's."""
    prefixes = {str(key).partition(".")[:2] for key in weights}
    if len(prefixes) != 1 or weights.keys() & module.state_dict().keys():
        return weights
    [(name, dot)] = prefixes
    inner = {str(key).removeprefix(name + dot): value for key, value in weights.items()}
    return _unprefixed(inner, module) if dot else weights
