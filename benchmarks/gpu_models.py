"""Random models and a random corpus for gpu.py. Nothing is downloaded."""

import string

import numpy as np
import tokenizers
import torch
import transformers

from unitgloss.models.bytenet.network import PRESETS, ByteNet
from unitgloss.models.checkpoint import Checkpoint
from unitgloss.text.tokenizers import CharacterTokenizer

WORDS = 20_000
LLAMAS = {
    "tiny": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4}
    | {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": WORDS + 1},
    # The shape of Llama 3.2 1B: 1.24 billion parameters.
    "full": {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
    | {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256},
}


def vocabulary():
    rng, words = np.random.default_rng(0), {}
    while len(words) < WORDS:
        words["".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 8)))] = None
    return list(words)


def corpus(count, mean_words):
    """Distinct texts, whose lengths have a long tail, as those of real corpora do."""
    rng, words = np.random.default_rng(1), np.array(vocabulary())
    lengths = rng.gamma(4, mean_words / 4, count).astype(int).clip(3, 5 * mean_words)
    return list(dict.fromkeys(" ".join(words[rng.integers(WORDS, size=n)]) for n in lengths))


def bytenet(size, folder, _device):
    """The module, and the SOURCE from which to export it."""
    torch.manual_seed(0)
    tokenizer = CharacterTokenizer(string.ascii_lowercase + " ", False)
    arguments = {"vocabulary": tokenizer.size, "target_vocabulary": tokenizer.size}
    arguments |= PRESETS["paper" if size == "full" else "tiny"]
    module, origin = ByteNet(**arguments), {"architecture": "bytenet", "arguments": arguments}
    Checkpoint(module, tokenizer, 1024, [], origin, tokenizer).save(folder)
    return module.eval(), folder


def llama(size, folder, device):
    """The module, and the SOURCE from which to export it. It is saved in bfloat16."""
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    settings = {"tie_word_embeddings": True, "use_cache": False, "bos_token_id": 0}
    config = transformers.LlamaConfig(**LLAMAS[size], **settings)
    with torch.device(device):
        module = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    module.save_pretrained(folder)
    ids = {word: index for index, word in enumerate(["<s>", *vocabulary()])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "<s>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>")
    fast.save_pretrained(folder)
    return module.eval(), f"hf:{folder}"
