"""The settings and arrays in a dictionary's files. None of them is unpickled."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn

import ml_dtypes  # noqa: F401  (it gives NumPy a bfloat16)
import numpy as np
from safetensors.numpy import load_file

from ...common import UserError
from ...common.arrays import Floats
from ...common.errors import first_line


class Settings:
    """Those of a cfg.json."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.entries = json.loads(path.read_bytes())
        except OSError as error:
            raise UserError(
                f"A dictionary's settings belong in {path}: {error.strerror}."
            ) from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not JSON: {first_line(error)}") from None
        if not isinstance(self.entries, dict):
            raise UserError(f"{path} does not hold a dictionary's settings.")

    def get(self, name: str, kind: type, default: Any = None) -> Any:
        """A null is as good as no entry. A dot in `name` goes into a nested object."""
        outer, _, name = name.rpartition(".")
        value = (self.get(outer, dict, {}) if outer else self.entries).get(name)
        if value is not None and type(value) is not kind:
            raise UserError(f"In {self.path}, {name} cannot be {_shown(value)}.")
        return default if value is None else value

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        if (value := self.get(name, str, default)) not in choices:
            self.refuse(name, value, f"It has {', '.join(choices)}.")
        return str(value)

    def k(self, name: str, features: int) -> int:
        if not 1 <= (k := self.get(name, int, 0)) <= features:
            raise UserError(f"In {self.path}, k must be from 1 to {features:,}.")
        return int(k)

    def refuse_others(self, known: Collection[str]) -> None:
        """A setting that we have never seen might change the features, unless it is off."""
        for name, value in self.entries.items():
            if name not in known and value:
                self.refuse(name, value, "If it has no effect on the features, remove it.")

    def refuse(self, name: str, value: object, advice: str = "") -> NoReturn:
        finding = f"{self.path} sets {name} to {_shown(value)}, which unitgloss does not implement."
        raise UserError(f"{finding} {advice}".strip())


class Tensors:
    """Those of a .safetensors, .npz or .npy file. Each is to be taken once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.suffix == ".safetensors":
                self.left: dict[str, Any] = load_file(path)
            else:
                with path.open("rb") as file:
                    found = np.load(file, allow_pickle=False)
                    self.left = {"array": found} if isinstance(found, np.ndarray) else dict(found)
        except Exception as error:  # safetensors, zipfile, zlib and NumPy each have their own
            cause = "it is not plain numbers" if "pickle" in str(error) else first_line(error)
            raise UserError(f"{path} cannot be read: {cause}") from None

    def take(self, name: str, *shape: int | None) -> Floats:
        """In float32. An axis of None may have any size."""
        if name not in self.left:
            raise UserError(f"{self.path} has no {name}.")
        array = np.asarray(self.left.pop(name))
        sizes = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or not all(x and want in (x, None) for x, want in sizes):
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise UserError(f"In {self.path}, {name} is {list(array.shape)}, and not [{wanted}].")
        if not np.can_cast(array.dtype, np.float64):
            raise UserError(f"In {self.path}, {name} does not hold real numbers.")
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        if not np.isfinite([array.min(), array.max()]).all():
            raise UserError(f"In {self.path}, {name} has NaN or infinity.")
        return array

    def refuse_others(self) -> None:
        if self.left:
            name = min(self.left)
            raise UserError(f"{self.path} has {name:.60}, which unitgloss does not implement.")


def _shown(value: object) -> str:
    return json.dumps(value)[:60]
