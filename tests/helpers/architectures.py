"""Tiny random Hugging Face models, and their layers as plain hooks read them.

The hooks' places are written out by name here, so they are independent of the search by structure.
"""

from dataclasses import dataclass, field
from functools import cache

import tokenizers
import torch
import transformers as hf
from tokenizers.processors import RobertaProcessing
from torch.nn import functional as F

from support import small_corpus

START, PADDING, END = 0, 1, 2
NEURONS = 12
SIZES = {
    "vocab_size": 300,
    "hidden_size": 8,
    "num_attention_heads": 2,
    "max_position_embeddings": 66,
    "bos_token_id": START,
    "pad_token_id": PADDING,
    "eos_token_id": END,
}
MLP = {"intermediate_size": NEURONS}
GROUPED = MLP | {"num_key_value_heads": 1, "head_dim": 4}


@dataclass(frozen=True)
class Architecture:
    model: str  # its class in transformers
    settings: dict = field(default_factory=dict)
    block: str = "model.layers.{}"  # the output of this module is `residual`,
    attention: str = "{block}.self_attn.o_proj"  # the output of this one `attention`,
    down: str = "{block}.mlp.down_proj"  # and the input of this one `ffn`
    causal: bool = True  # the others frame a text with START and END


def bert_like(model, prefix):
    block = prefix + "encoder.layer.{}"
    return Architecture(
        model, MLP, block, "{block}.attention.output.dense", "{block}.output.dense", causal=False
    )


ARCHITECTURES = {
    "gpt2": Architecture(
        "GPT2LMHeadModel",
        {"n_inner": NEURONS},
        "transformer.h.{}",
        "{block}.attn.c_proj",
        "{block}.mlp.c_proj",
    ),
    "gpt_neox": Architecture(
        "GPTNeoXForCausalLM",
        MLP | {"rope_parameters": {"rope_type": "default", "partial_rotary_factor": 0.5}},
        "gpt_neox.layers.{}",
        "{block}.attention.dense",
        "{block}.mlp.dense_4h_to_h",
    ),
    "opt": Architecture(
        "OPTForCausalLM",
        {"ffn_dim": NEURONS, "word_embed_proj_dim": 8},
        "model.decoder.layers.{}",
        "{block}.self_attn.out_proj",
        "{block}.fc2",
    ),
    "llama": Architecture(
        "LlamaForCausalLM",
        GROUPED | {"rope_parameters": {"rope_type": "default", "rope_theta": 500_000.0}},
    ),
    "qwen": Architecture("Qwen3ForCausalLM", GROUPED),
    "gemma": Architecture(
        "Gemma2ForCausalLM",
        GROUPED
        | {"sliding_window": 6, "final_logit_softcapping": 2.0, "attn_logit_softcapping": 1.0}
        | {"query_pre_attn_scalar": 1},
    ),
    "bert": bert_like("BertModel", ""),
    "roberta": bert_like("RobertaForMaskedLM", "roberta."),
    "distilbert": Architecture(
        "DistilBertForSequenceClassification",
        {"hidden_dim": NEURONS},
        "distilbert.transformer.layer.{}",
        "{block}.attention.out_lin",
        "{block}.ffn.lin2",
        causal=False,
    ),
    "modernbert": Architecture(
        "ModernBertModel",
        MLP | {"local_attention": 8, "cls_token_id": START, "sep_token_id": END},
        "layers.{}",
        "{block}.attn.Wo",
        "{block}.mlp.Wo",
        causal=False,
    ),
    "xlm": Architecture(
        "XLMModel", {}, "layer_norm2.{}", "attentions.{}.out_lin", "ffns.{}.lin2", causal=False
    ),
    "qwen_moe": Architecture(
        "Qwen2MoeForCausalLM",
        GROUPED
        | {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
        | {"shared_expert_intermediate_size": NEURONS},
        down="{block}.mlp.shared_expert.down_proj",
    ),
}


def tiny_model(name, depth=2, model=None, **settings):
    """The same weights at each call. They are large enough for every part to matter."""
    architecture = ARCHITECTURES[name]
    kind = getattr(hf, model or architecture.model)
    settings = SIZES | {"num_hidden_layers": depth} | architecture.settings | settings
    torch.manual_seed(0)
    module = kind(kind.config_class(**settings)).eval()
    for weight in module.parameters():
        if weight.dim() > 1:
            torch.nn.init.normal_(weight, std=0.4)
    return module


@cache
def byte_pairs(framed):
    """A tokenizer of 300 ids. If `framed`, it puts START and END around each text."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
    tokenizer.train_from_iterator(
        small_corpus(50), 300, special_tokens=list(special.values()), show_progress=False
    )
    if framed:
        tokenizer.post_processor = RobertaProcessing(("</s>", END), ("<s>", START))
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, **special)


def save_model(name, module, folder):
    """Save a model and its tokenizer as transformers does, and return the SOURCE to export."""
    module.save_pretrained(folder)
    byte_pairs(framed=not ARCHITECTURES[name].causal).save_pretrained(folder)
    return f"hf:{folder}"


def hooked_layers(name, module, ids):
    """Each layer as [batch, units, positions] for a text's own ids, and `next_word` or `logits`."""
    architecture, found, hooks = ARCHITECTURES[name], {}, []
    text = slice(None) if architecture.causal else slice(1, -1)
    if not architecture.causal:
        ids = F.pad(F.pad(ids, (1, 0), value=START), (0, 1), value=END)

    def hook(layer, path, before):
        def keep(_, arguments, output):
            value = arguments[0] if before else output[0] if isinstance(output, tuple) else output
            found[layer] = value.reshape(*ids.shape, -1)[:, text].mT.clone()

        hooks.append(module.get_submodule(path).register_forward_hook(keep))

    for index in range(module.config.num_hidden_layers):
        block = architecture.block.format(index)
        hook(f"residual{index}", block, before=False)
        hook(f"attention{index}", architecture.attention.format(index, block=block), before=False)
        hook(f"ffn{index}", architecture.down.format(index, block=block), before=True)
    with torch.no_grad():
        output = module(ids)[0]
    for each in hooks:
        each.remove()
    if output.dim() == 2:
        return found | {"logits": output}
    return found | ({"next_word": output[:, -1]} if architecture.causal else {})
