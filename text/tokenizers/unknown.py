"""How much of a text a model cannot read."""

import numpy as np

from .tokens import Tokenizer

MUCH = 0.5  # of a text's tokens


def unknown_share(tokenizer: Tokenizer, text: str, limit: int) -> float:
    """Among its first `limit` tokens, without spaces, which some alphabets leave out on purpose."""
    if tokenizer.unknown is None:
        return 0
    filled = [bool(text[start:end].strip()) for start, end in tokenizer.spans(text, limit)]
    ids = tokenizer.encode([text], limit).ids[np.array(filled, bool)]
    return float(np.mean(ids == tokenizer.unknown)) if len(ids) else 0


def unknown_warning(share: float | None, noun: str = "text") -> str:
    """Empty if the model knows every token."""
    if not share:
        return ""
    shown = f"{min(max(share, 0.01), 0.99):.0%}" if share < 1 else "any"
    return f"The model does not know {shown} of this {noun}'s tokens, and reads them all alike." + (
        f" So the results say little about what the {noun} means." if share >= MUCH else ""
    )
