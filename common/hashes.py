"""Fingerprints that tell whether two things are the same."""

import hashlib


def fingerprint(*parts: bytes | str) -> str:
    """SHA-256 of the parts. Moving a byte from one part to the next changes it."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()
