"""Holding later texts to the `--preprocess` function that a run's corpus went through."""

from collections.abc import Mapping

from ...common.user_code import Preprocess, fingerprint_of


def preprocess_entries(preprocess: Preprocess | None) -> dict[str, str]:
    """For the `run` table."""
    used = str(preprocess is not None).lower()
    return {"preprocessed": used, "preprocess_hash": fingerprint_of(preprocess)}


def preprocess_mismatch(stored: Mapping[str, str], given: Preprocess | None) -> str | None:
    """How the run was made, if that was not with `given`. Version 1 runs do not say with which."""
    if (stored["preprocessed"] == "true") != (given is not None):
        return f"was made {'without' if given is not None else 'with'} --preprocess"
    if stored.get("preprocess_hash") not in (None, fingerprint_of(given)):
        return "was made with another --preprocess function, or with an earlier form of this one"
    return None
