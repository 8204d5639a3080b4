"""The token that a causal language model reads before a sentence that is scored."""

from typing import Any

from ....common.progress import note
from ....text.tokenizers import Tokenizer
from ....text.tokenizers.subwords import SubwordTokenizer


def start_tokens(config: Any, tokenizer: Tokenizer) -> list[int]:
    """The beginning-of-text token, or else the end-of-text one, or none.

    The tokenizer is trusted over the configuration, whose ids are often left at their class's
    defaults and then stand for ordinary words. A tokenizer that adds its own start needs none.
    """
    if tokenizer.prefix:
        return []
    config = config.get_text_config()
    subwords = tokenizer if isinstance(tokenizer, SubwordTokenizer) else None
    for mark in ("bos", "eos"):
        stated = getattr(config, f"{mark}_token_id", None)
        named = subwords.named_ids.get(mark) if subwords else None
        if named is not None:
            if isinstance(stated, int) and stated != named:
                note(
                    f"The tokenizer's {mark} token has id {named}, and config.json says {stated}. "
                    "Scored sentences start with the tokenizer's."
                )
            return [named]
        if isinstance(stated, int) and 0 <= stated < config.vocab_size:
            if subwords is None or not subwords.is_text(stated):
                return [stated]
            note(f"config.json's {mark} token, {stated}, is ordinary text, so it is not used.")
    note("This model has no start token, so a sentence's first token cannot be scored.")
    return []
