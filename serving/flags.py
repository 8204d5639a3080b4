"""The options of every function that runs a model."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ..common.option_types import Count, Default, File, Range, Spelling, Switch
from ..common.options import Flags
from .triton.options import TritonOptions

Device = Literal["cpu", "cuda"]


class BackendFlags(Flags, total=False):
    """Where the model runs."""

    device: Annotated[Device, Default("cpu")]
    """The device that runs the model, here or on Ray."""
    fp16: Switch
    """On cuda, use half precision, and print the error that it brings."""
    compile: Switch
    """On the PyTorch runtime, compile the model's blocks first. It pays in a long job on a GPU."""
    triton: Annotated[str | Sequence[str] | None, Spelling("HOST:PORT,...", "repeated")]
    """Run the model on Triton: the gRPC address of each server."""
    triton_model: Annotated[str | None, Spelling("NAME")]
    """The model's name there. By default, that of its folder."""
    triton_version: int | None
    """Its version there. By default, the latest."""
    triton_tls: Switch
    """Connect with TLS."""
    triton_ca: File | None
    """Connect with TLS, and trust the PEM certificates in this file."""
    triton_authorization: Annotated[str | None, Spelling("VALUE")]
    """The authorization header. By default, $UNITGLOSS_TRITON_AUTHORIZATION."""
    triton_requests: Annotated[Count, Default(TritonOptions.requests)]
    """How many requests to keep in flight to each server."""
    triton_timeout: Annotated[
        float, Range(1, 2**32), Default(TritonOptions.timeout), Spelling("SECONDS")
    ]
    """How long to wait for one request, and for servers that are all down to return."""
