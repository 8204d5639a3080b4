"""Holding later texts to the `--preprocess` function that a run's corpus went through."""

from collections.abc import Mapping

from ...common.user_code import Preprocess, fingerprint_of


def preprocess_entries(preprocess: Preprocess | None) -> dict[str, str]:
    """For the `run` table."""
    used = str(preprocess is not None).lower()
    return {"preprocessed": used, "preprocess_hash": fingerprint_of(preprocess)}


def preprocess_mismatch(stored: Mapping[str, str], given: Preprocess | None) -> str | None:
    """How the run was made, if that was not with `given`. Version 1 runs do not say with which."""
    return entries_mismatch(stored, preprocess_entries(given))


def entries_mismatch(stored: Mapping[str, str], given: Mapping[str, str]) -> str | None:
    """The same, from the `preprocess_entries` of the function."""
    if stored["preprocessed"] != given["preprocessed"]:
        return f"was made {'with' if stored['preprocessed'] == 'true' else 'without'} --preprocess"
    if stored.get("preprocess_hash") not in (None, given["preprocess_hash"]):
        return "was made with another --preprocess function, or with an earlier form of this one"
    return None
