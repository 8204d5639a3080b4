"""The sweep as a good engineer would write it in PyTorch with hooks. It only fills an array."""

import time

import numpy as np
import torch

BUDGETS = (8192, 16_384, 32_768, 65_536)  # tokens in a batch


class Peer:
    """Sorted, padded batches; no head and no cache; means on the device, copied out meanwhile.

    `places` has a module and whether its input is read, for each layer.
    """

    def __init__(self, body, places, units, padding):
        self.body, self.places, self.units, self.padding = body, places, units, padding
        self.device, self.budget = next(body.parameters()).device, BUDGETS[0]

    def tune(self, tokens, result):
        """Each budget's first pass lets cuDNN plan for its shapes, and its second is timed."""

        def seconds(budget):
            self.budget = budget
            self(tokens, result)
            started = time.perf_counter()
            self(tokens, result)
            return time.perf_counter() - started

        self.budget = min(BUDGETS, key=seconds)

    def empty(self, texts):
        return torch.empty(texts, self.units, pin_memory=self.device.type == "cuda")

    @torch.inference_mode()
    def __call__(self, tokens, result):
        """Fill `result` with the texts' activations, longest first, and return that order."""
        order, starts, means = np.argsort(-tokens.lengths, kind="stable"), tokens.starts, []

        def keep(values):
            if values.dtype == torch.float32:
                means.append(torch.bmm(mask, values))
            else:
                means.append(torch.bmm(mask.to(values.dtype), values, out_dtype=torch.float32))

        hooks = [
            part.register_forward_pre_hook(lambda _, inputs: keep(inputs[0]))
            if before
            else part.register_forward_hook(lambda _, __, output: keep(output))
            for part, before in self.places
        ]
        first = 0
        while first < len(order):
            width = tokens.lengths[order[first]]
            rows = order[first : first + max(self.budget // width, 1)]
            own = np.arange(width) < tokens.lengths[rows, None]
            ids = np.full(own.shape, self.padding)
            ids[own] = tokens.ids[(starts[rows, None] + np.arange(width))[own]]
            mask = self.send(own)[:, None].float()
            self.body(self.send(ids))
            pooled = (torch.cat(means, 2) / mask.sum(2, keepdim=True))[:, 0]
            result[first : (first := first + len(rows))].copy_(pooled, non_blocking=True)
            means.clear()
        for hook in hooks:
            hook.remove()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return order

    def send(self, values):
        tensor = torch.from_numpy(values)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor
