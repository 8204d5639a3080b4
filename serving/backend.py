"""What runs a model's graphs."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from ..common import UserError
from ..common.errors import require_extra
from ..common.options import values_of
from .embedded import EmbeddedBackend
from .flags import BackendFlags
from .graphs import Graph
from .graphs.packed import Packed
from .model import Layer, Model
from .session import Arrays
from .triton.options import TritonOptions


class Backend(Protocol):
    concurrency: int  # how many calls of `run` at once keep it busy
    batch_tokens: int  # the size of batch that suits it
    pads: bool  # whether it takes LENGTHS, when only layers are asked for

    def check(self, layers: tuple[Layer, ...]) -> None:
        """Fail now, with the cause, if these layers cannot be computed or would be wrong."""

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        """Compute the graph's outputs. Several threads call this at once."""

    def packing_gain(self, graph: Packed) -> float:
        """The work, in tokens, that is saved for each batch that packing texts makes needless.

        0 if the backend does not run this graph. Infinite if it is fast only on fixed shapes.
        """

    def close(self) -> None: ...


@dataclass(frozen=True)
class BackendOptions:
    """Which backend to open. Unlike a backend, it can be sent to a worker."""

    device: str = "cpu"
    fp16: bool = False
    triton: TritonOptions | None = None
    compile: bool = False

    def __post_init__(self) -> None:
        if self.fp16 and self.device != "cuda":
            raise UserError("--fp16 goes with --device cuda.")
        if self.triton is not None and self.device != "cpu":
            raise UserError("With --triton, the server chooses the device. Leave out --device.")

    @classmethod
    def from_flags(cls, **given: Any) -> Self:
        """From the options of `BackendFlags`. Any others among `given` are ignored."""
        flags = values_of(BackendFlags, given)
        device, fp16, addresses = (flags.pop(name) for name in ("device", "fp16", "triton"))
        compiled = flags.pop("compile")
        server = {name.removeprefix("triton_"): value for name, value in flags.items()}
        return cls(device, fp16, TritonOptions.from_flags(addresses, **server), compiled)

    def open(self, model: Model, cores: int) -> Backend:
        if self.compile and (model.recipe is None or self.triton is not None):
            raise UserError("--compile goes with a model of the PyTorch runtime, and no --triton.")
        if self.triton is None and model.recipe is not None:
            require_extra("torch", f"{model.name}, which runs in PyTorch,")
            from .pytorch.backend import TorchBackend

            return TorchBackend(model, self.device, self.fp16, self.compile)
        if self.triton is None:
            return EmbeddedBackend(model, cores, self.device, self.fp16)
        require_extra("triton", "--triton")
        from .triton.backend import TritonBackend

        return TritonBackend(model, self.triton)
