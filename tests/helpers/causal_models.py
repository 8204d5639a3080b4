"""Tiny causal transformers on both runtimes, and what transformers itself computes for them."""

import math
from contextlib import ExitStack

import torch

from architectures import ARCHITECTURES, START, byte_pairs, tiny_model
from unitgloss.export import export_model


class Exported:
    """A model directory, with the module and tokenizer that it was made from."""

    def __init__(self, folder, name, runtime, framed=False, module=None):
        self.name, self.module = name, module or tiny_model(name)
        self.tokenizer = byte_pairs(framed)
        self.most_ids = 40 - framed  # an end token takes a place
        for part in (self.module, self.tokenizer):
            part.save_pretrained(folder / "saved")
        source, out = f"hf:{folder / 'saved'}", folder / "models" / name
        self.path = export_model(source, out, max_length=40, runtime=runtime)

    def ids(self, text):
        return [START, *self.tokenizer.encode(text, add_special_tokens=False)]

    @torch.no_grad()
    def run(self, ids, **changes):
        """Log-probabilities [length, vocabulary]. Each layer named in `changes` is first given to
        its function as [length, units], to be read or changed in place."""
        architecture = ARCHITECTURES[self.name]
        with ExitStack() as hooks:
            for layer, change in changes.items():
                kind, index = layer[:-1], layer[-1]
                block = architecture.block.format(index)
                path = {"ffn": architecture.down, "attention": architecture.attention}
                part = self.module.get_submodule(path.get(kind, block).format(index, block=block))

                def hook(_, *call, change=change):
                    value = call[-1][0] if isinstance(call[-1], tuple) else call[-1]
                    change(value.view(len(ids), -1))

                add = (
                    part.register_forward_pre_hook if kind == "ffn" else part.register_forward_hook
                )
                hooks.enter_context(add(hook))
            return self.module(torch.tensor([ids])).logits[0].double().log_softmax(1)

    def states(self, ids, layer, **changes):
        """The layer as [length, units], under changes to other layers."""
        kept = []
        self.run(ids, **changes, **{layer: lambda values: kept.append(values.clone())})
        return kept[0].double().numpy()

    def surprisals(self, text, **changes):
        """Of each of the text's tokens, in bits."""
        ids = self.ids(text)
        return -self.run(ids, **changes)[range(len(ids) - 1), ids[1:]].numpy() / math.log(2)


def silencing(*units):
    def silence(values):
        values[:, units] = 0

    return silence


def planted(folder, unit=637, neurons=1000):
    """A GPT-2 whose `unit` of ffn1 fires on "of", and makes "south" beat "a" after it."""
    cue, good, bad = byte_pairs(False).encode(" of south a")
    module = tiny_model("gpt2", n_inner=neurons, hidden_size=16, tie_word_embeddings=False)
    with torch.no_grad():
        for block in module.transformer.h:  # channels 0 and 1 are kept for the cue and the answer
            for projection in (block.attn.c_proj, block.mlp.c_proj):
                projection.weight *= 0.02
                projection.weight[:, :2] = 0
        module.transformer.wpe.weight[:, :2] = module.transformer.wte.weight[:, :2] = 0
        module.transformer.wte.weight[cue, 0] = 3
        mlp = module.transformer.h[1].mlp
        # At other tokens, the bias puts it beyond GELU's negative dip, so it is silent.
        mlp.c_fc.weight[:, unit], mlp.c_fc.bias[unit], mlp.c_proj.weight[unit] = 0, -6, 0
        mlp.c_fc.weight[0, unit], mlp.c_proj.weight[unit, 1] = 4, 1
        head = module.lm_head.weight
        head[[good, bad]] = 0
        head[good, 1], head[bad, 1], head[bad, 0] = 3, -3, 1
    exported = Exported(folder, "gpt2", "onnx", module=module)
    exported.unit = unit
    return exported
