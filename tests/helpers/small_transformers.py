"""The sizes and the tokenizer of the tests' Hugging Face models."""

import tokenizers
import transformers as hf
from tokenizers.processors import RobertaProcessing

from support import small_corpus

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
COMMON = SIZES | {"vocab_size": 300, "max_position_embeddings": 66, "initializer_range": 0.4}


def byte_pairs(framed):
    """Ids 0, 1 and 2 start, pad and end a text."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>"]
    tokenizer.train_from_iterator(
        small_corpus(50), 300, special_tokens=special, show_progress=False
    )
    if framed:
        tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer)
