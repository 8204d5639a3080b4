"""Fingerprints that tell whether two things are the same."""

import hashlib
import secrets
from pathlib import Path


def fingerprint(*parts: bytes | str) -> str:
    """SHA-256 of the parts. Moving a byte from one part to the next changes it."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def fingerprint_of_file(path: Path) -> str:
    """Of a regular file's content. A pipe cannot be read twice, so it never matches another."""
    if not path.is_file():
        return secrets.token_hex(32)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
