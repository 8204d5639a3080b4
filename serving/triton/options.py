"""How to reach Triton."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ...common import UserError
from ...common.files import PathLike
from ...common.options import comma_listed, listed


@dataclass(frozen=True)
class TritonOptions:
    addresses: tuple[str, ...]
    model: str | None = None  # its name on the servers, if not the model directory's
    version: str = ""  # empty for the latest
    tls: bool = False
    certificates: bytes | None = None  # of the authority to trust, if not the system's
    authorization: str | None = field(default=None, repr=False)
    requests: int = 8  # in flight from one process, for each server
    timeout: float = 120  # seconds for one request, and for servers that are all down to return

    def __post_init__(self) -> None:
        if self.authorization and not re.fullmatch("[ -~]+", self.authorization):
            raise UserError("--triton-authorization must be one line of ASCII.")
        if self.certificates is not None and b"-----BEGIN CERTIFICATE" not in self.certificates:
            raise UserError("The file of --triton-ca holds no PEM certificate.")
        for address in self.addresses or [""]:
            if not re.fullmatch(r"[^\s/]+:\d+", address):
                raise UserError(
                    f'--triton takes HOST:PORT, such as 127.0.0.1:8001, not "{address}".'
                )

    @classmethod
    def from_flags(
        cls,
        addresses: str | Sequence[str] | None,
        *,
        model: str | None,
        version: int | None,
        tls: bool,
        ca: PathLike | None,
        authorization: str | None,
        requests: int,
        timeout: float,
    ) -> Self | None:
        """`addresses` are in a list, or between commas."""
        if addresses is None:
            if tls or any(value is not None for value in (model, version, ca, authorization)):
                raise UserError("The --triton-... options go with --triton HOST:PORT.")
            return None
        return cls(
            tuple(
                dict.fromkeys(each for given in listed(addresses) for each in comma_listed(given))
            ),
            model,
            "" if version is None else str(version),
            tls or ca is not None,
            None if ca is None else Path(ca).read_bytes(),
            (authorization or os.environ.get("UNITGLOSS_TRITON_AUTHORIZATION", "")).strip(),
            requests,
            timeout,
        )
