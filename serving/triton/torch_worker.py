"""The process that runs a PyTorch model for `torch_model.py`. It ends when its pipe is closed."""

import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection

import numpy as np

from ...common import UserError
from ...common.threads import cores
from ..backend import Backend, BackendOptions
from ..graphs import KEEP, Graph
from ..model import load_model


def main(directory: str, device: str, pipe: Connection) -> None:
    """The first message asks whether the model has loaded. A string in answer is an error."""
    pipe.recv()
    try:
        model = load_model(directory)
        backend = BackendOptions(device).open(model, cores())
        backend.check(model.layers)
    except UserError as error:
        pipe.send(str(error))
        return
    pipe.send(None)
    with closing(backend):
        while True:
            pipe.send(_answer(backend, *pipe.recv()))


def _answer(
    backend: Backend, outputs: list[str], sent: dict[str, tuple[bytes, str, tuple[int, ...]]]
) -> object:
    inputs = {
        name: np.frombuffer(data, kind).reshape(shape) for name, (data, kind, shape) in sent.items()
    }
    try:
        results = backend.run(Graph(tuple(outputs), ablating=KEEP in inputs), inputs)
    except UserError as error:
        return str(error)
    return {name: (values.tobytes(), values.shape) for name, values in results.items()}


if __name__ == "__main__":
    with suppress(EOFError, OSError, KeyboardInterrupt):
        main(sys.argv[1], sys.argv[2], Connection(int(sys.argv[3])))
