"""The sweep as users of other libraries write it, in float32, each tuned as they would tune it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from threading import get_ident, local

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from unitgloss.common.threads import cores
from unitgloss.export import load_module
from unitgloss.export.sources.pytorch.tracer import trace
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


class Planar(nn.Module):
    """The layers' means, with each text as an image of height 1. ONNX Runtime has its fastest
    convolutions only for images."""

    def __init__(self):
        super().__init__()
        self.body = body()

    def forward(self, tokens):
        def convolve(x, layer):
            weight, bias = layer.conv.weight[:, :, None], layer.conv.bias
            return nn.functional.conv2d(x, weight, bias, padding=(0, 1)).relu()

        x, means = self.body.embedding(tokens).transpose(1, 2)[:, :, None], []
        x = convolve(x, self.body.stem)
        for index, [block] in enumerate(self.body.stages):
            x = nn.functional.max_pool2d(x, (1, 3), (1, 2), (0, 1)) if index else x
            x = convolve(convolve(x, block.first), block.second)
            means.append(x.mean((2, 3)))
        return torch.cat(means, 1)


@cache
def exported():
    return trace(Planar(), {"tokens": torch.ones((2, 99), dtype=torch.int64)}).SerializeToString()


def in_pytorch(forward):
    def start(threads):
        torch.set_num_threads(threads)
        return run

    def run(tokens):
        with torch.inference_mode():
            return forward(torch.from_numpy(tokens)).numpy()

    return start


@cache
def onnx_runtime(threads):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # shapes seldom repeat
    session = onnxruntime.InferenceSession(exported(), options, ["CPUExecutionProvider"])
    return lambda tokens: session.run(None, {"tokens": tokens})[0]


@cache
def openvino(threads):
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO would report to its makers
    from openvino import Core

    core = Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 where the processor has it
        "INFERENCE_NUM_THREADS": cores(),
        "NUM_STREAMS": cores() // threads,
    }
    model, own = core.compile_model(core.read_model(exported()), "CPU", settings), local()

    def run(tokens):
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        own.request.start_async(tokens)  # on a stream's own thread
        own.request.wait()
        return own.request.get_output_tensor().data

    return run


class Peer:
    """Runs length-sorted batches of equal length, which need no padding or mask.

    `start(threads)` gives a function from a batch to its activations.
    """

    def __init__(self, start, thread_safe=True):
        self._start, self.tokenizer = start, load_model(MODEL).tokenizer
        self.batch_size, self.workers = 16, 1
        self._worker_choices = (1, cores()) if thread_safe else (1,)

    def tune(self, texts):
        """Choose the batch size, and between all cores on one batch and a batch on each core."""

        def seconds(choice):
            self.batch_size, self.workers = choice
            self(texts[:8])
            started = time.perf_counter()
            self(texts)
            return time.perf_counter() - started

        choices = list(product((8, 16, 32, 64), self._worker_choices))
        # The best of three turns: one may be disturbed, or have to compile for a new shape.
        turns = [[seconds(choice) for choice in choices] for _ in range(3)]
        self.batch_size, self.workers = choices[np.min(turns, axis=0).argmin()]

    def __call__(self, texts, length=1014):
        tokens = self.tokenizer.encode(texts, length)
        ids = np.split(tokens.ids, tokens.starts[1:])
        order = np.argsort(tokens.lengths, kind="stable")
        batches = [
            rows
            for group in np.split(order, np.flatnonzero(np.diff(tokens.lengths[order])) + 1)
            for rows in np.array_split(group, -(-len(group) // self.batch_size))
        ]
        result = np.empty((len(texts), UNITS), np.float32)
        forward = self._start(cores() // self.workers)

        def run(rows):
            result[rows] = forward(np.stack([ids[row] for row in rows]))

        if self.workers == 1:
            for rows in batches:
                run(rows)
        else:
            with ThreadPoolExecutor(self.workers) as pool:
                list(pool.map(run, batches))
        return result


HOOKS = "PyTorch hooks"
PEERS = {
    HOOKS: lambda: Peer(in_pytorch(hooks())),
    "ONNX Runtime": lambda: Peer(onnx_runtime),
    "OpenVINO": lambda: Peer(openvino),
    "torch.compile": lambda: Peer(in_pytorch(compiled())),
    "Captum": lambda: Peer(in_pytorch(captum()), thread_safe=False),
    "nnsight": lambda: Peer(in_pytorch(nnsight()), thread_safe=False),
}
FASTEST = list(PEERS)[:3]  # the others have been slower than hooks

if __name__ == "__main__":  # one sweep, for comparison.py to measure its memory
    name, corpus, *settings = sys.argv[1:]
    peer = PEERS[name]()
    peer.batch_size, peer.workers = map(int, settings)
    peer(read_texts(corpus))
