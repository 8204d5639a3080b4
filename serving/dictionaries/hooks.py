"""From the libraries' names for places in a transformer to ours."""

import re

from ...common import UserError
from ..model import Model
from .dictionary import Hook
from .wiring import Vector, find_vector

PREVIOUS = "previous"  # the block's input
BLOCK = re.compile(r"(?:.*\.)?(?:blocks?|h|layers?)\.(\d{1,4})(?:\.(.+))?")

# By what follows the block's number: TransformerLens's hook points, then transformers' modules.
OUTPUTS = {
    "hook_resid_pre": PREVIOUS,
    "hook_resid_mid": "middle",
    "hook_resid_post": "residual",
    "hook_attn_out": "attention_out",
    "hook_mlp_in": "middle",
    "hook_mlp_out": "mlp_out",
    "ln2.hook_normalized": "mlp_normalised",
    "mlp.hook_in": "mlp_in",
    "mlp.hook_post": "ffn",
    "": "residual",
    "attention": "attention",
    "attn": "attention",
    "self_attn": "attention",
    "mlp": "mlp",
    "mlp.act": "ffn",
}
INPUTS = {"": PREVIOUS, "mlp": "mlp_in"}


def vector_at(model: Model, hook: Hook) -> Vector:
    """A module that was exported as a layer of its own goes by its name."""
    if hook.side == "output" and any(layer.name == hook.name for layer in model.layers):
        return find_vector(model, hook.name)
    match = BLOCK.fullmatch(hook.name)
    kind = match and (OUTPUTS if hook.side == "output" else INPUTS).get(match[2] or "")
    if not (match and kind):
        raise UserError("unitgloss knows no such place.")
    index = int(match[1])
    if kind == PREVIOUS and not index:
        raise UserError("The first block's input is no layer.")
    return find_vector(model, f"residual{index - 1}" if kind == PREVIOUS else f"{kind}{index}")
