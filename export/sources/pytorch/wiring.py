"""Noting how a transformer's blocks are wired, so that a dictionary can read inside them."""

from typing import Any

from torch import nn

from ....serving.dictionaries.wiring import Norm

_USUAL = {"before_mlp": "post_attention_layernorm"}
_SANDWICH = {"before_mlp": "pre_feedforward_layernorm", "after_attention": _USUAL["before_mlp"]}

# By model type: the list of blocks, and a block's norms by their role.
FAMILIES = {
    "gpt2": ("h", {"before_mlp": "ln_2"}),
    **dict.fromkeys(("gpt_neox", "llama", "mistral", "qwen2", "qwen3"), ("layers", _USUAL)),
    **dict.fromkeys(("gemma2", "gemma3_text"), ("layers", _SANDWICH)),
}


def wiring_of(model: Any) -> dict[str, Any] | None:
    """None for an architecture that is not one of FAMILIES."""
    if (family := model.config.model_type) not in FAMILIES:
        return None
    blocks, roles = FAMILIES[family]
    return {
        "parallel": family == "gpt_neox" and bool(model.config.use_parallel_residual),
        "norms": [
            {role: _norm(getattr(block, name), family).to_json() for role, name in roles.items()}
            for block in getattr(model.base_model, blocks)
        ],
    }


def _norm(module: Any, family: str) -> Norm:
    gain = module.weight.detach().float().cpu().numpy()
    if isinstance(module, nn.LayerNorm):
        return Norm(True, module.eps, gain, module.bias.detach().float().cpu().numpy())
    if family.startswith("gemma"):
        return Norm(False, module.eps, 1 + gain)
    return Norm(False, module.variance_epsilon, gain)
