"""The sweep as PyTorch, Captum and nnsight users write it, each tuned as they would tune it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import get_ident

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from unitgloss.common.threads import cores
from unitgloss.export import load_module
from unitgloss.serving.model import load_model
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns

MODEL = "vdcnn_dbpedia"
UNITS = 960


def read_texts(corpus):
    return list(dict.fromkeys(row.text for row in read_corpus(corpus, Columns()) if row.text))


def body():
    """The model with no head, batch norm folded and ReLU in place."""
    module = load_module(MODEL)
    module.head = nn.Identity()
    for layer in module.convolutions().values():
        layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        layer.relu.inplace = True
    return module.requires_grad_(False)


def hooks():
    module = body()

    def forward(tokens):
        # Keyed by thread, so that several batches can run at once.
        means = kept[get_ident()] = []
        module(tokens)
        return torch.cat(means, 1)

    kept = {}
    for block in module.blocks().values():
        block.register_forward_hook(lambda *call: kept[get_ident()].append(call[2].mean(2)))
    return forward


def compiled():
    module = body()

    def forward(tokens):
        x, means = module.stem(module.embedding(tokens).transpose(1, 2)), []
        for index, stage in enumerate(module.stages):
            # max_pool1d would have it compiled again for every length.
            x = stage(
                nn.functional.max_pool2d(x[:, :, None], (1, 3), (1, 2), (0, 1))[:, :, 0]
                if index
                else x
            )
            means.append(x.mean(2))
        return torch.cat(means, 1)

    optimised = torch.compile(forward, dynamic=True)

    def run(tokens):
        # It specialises on ranges of lengths. The limit on that is set thread by thread.
        torch._dynamo.config.recompile_limit = 32
        return optimised(tokens)

    return run


def captum():
    from captum.attr import LayerActivation

    module = body()
    layers = LayerActivation(module, list(module.stages))
    return lambda tokens: torch.cat([x.mean(2) for x in layers.attribute(tokens)], 1)


def nnsight():
    from nnsight import NNsight

    model = NNsight(body())

    def forward(tokens):
        with model.trace(tokens):
            means = torch.cat([stage.output.mean(2) for stage in model.stages], 1).save()
        return means  # noqa: RET504  (nnsight runs the block's body elsewhere)

    return forward


class Peer:
    """Runs `forward` on length-sorted batches of equal length, which need no padding or mask."""

    def __init__(self, forward, thread_safe=False):
        self.forward, self.tokenizer = forward, load_model(MODEL).tokenizer
        self.batch_size, self.workers = 16, 1
        self._worker_choices = (1, cores()) if thread_safe else (1,)

    def tune(self, texts):
        """Choose the batch size, and between all cores on one batch and a batch on each core."""

        def seconds(choice):
            self.batch_size, self.workers = choice
            started = time.perf_counter()
            self(texts)
            return time.perf_counter() - started

        self(texts)
        self.batch_size, self.workers = min(
            product((8, 16, 32, 64), self._worker_choices), key=seconds
        )

    def __call__(self, texts, length=1014):
        tokens = self.tokenizer.encode(texts, length)
        ids = torch.from_numpy(tokens.ids).split(tokens.lengths.tolist())
        order = np.argsort(tokens.lengths, kind="stable")
        batches = [
            rows
            for group in np.split(order, np.flatnonzero(np.diff(tokens.lengths[order])) + 1)
            for rows in np.array_split(group, -(-len(group) // self.batch_size))
        ]
        result = np.empty((len(texts), UNITS), np.float32)

        def run(rows):
            with torch.inference_mode():
                result[rows] = self.forward(torch.stack([ids[row] for row in rows])).numpy()

        torch.set_num_threads(cores() // self.workers)
        if self.workers == 1:
            for rows in batches:
                run(rows)
        else:
            with ThreadPoolExecutor(self.workers) as pool:
                list(pool.map(run, batches))
        return result


PEERS = {
    "PyTorch hooks": lambda: Peer(hooks(), thread_safe=True),
    "torch.compile": lambda: Peer(compiled(), thread_safe=True),
    "Captum": lambda: Peer(captum()),
    "nnsight": lambda: Peer(nnsight()),
}

if __name__ == "__main__":  # one sweep, for comparison.py to measure its memory
    name, corpus, *settings = sys.argv[1:]
    peer = PEERS[name]()
    peer.batch_size, peer.workers = map(int, settings)
    peer(read_texts(corpus))
