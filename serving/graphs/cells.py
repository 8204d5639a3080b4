"""One step of an SRN, a GRU and an LSTM, as the body of a Scan. The equations are PyTorch's."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .rewriter import Rewriter

Tensors = dict[str, str]  # by component


class Cell(NamedTuple):
    name: str  # with which its layers' names begin
    states: str  # the components that pass from step to step, a letter each
    gates: str  # the others, in the order of the weights' rows

    step: Callable[[Rewriter, str, str, Tensors], Tensors]
    """From Wx + b, Uh + b and the states before, to every component."""


def _srn(activation: str, graph: Rewriter, fed: str, recalled: str, _: Tensors) -> Tensors:
    return {"h": graph.op(activation, graph.op("Add", fed, recalled))}


def _gru(graph: Rewriter, fed: str, recalled: str, before: Tensors) -> Tensors:
    op = graph.op
    x, u = graph.split(fed, 3, axis=1), graph.split(recalled, 3, axis=1)
    r, z = (op("Sigmoid", op("Add", x[gate], u[gate])) for gate in (0, 1))
    n = op("Tanh", op("Add", x[2], op("Mul", r, u[2])))
    return {"h": op("Add", n, op("Mul", z, op("Sub", before["h"], n))), "r": r, "z": z, "n": n}


def _lstm(graph: Rewriter, fed: str, recalled: str, before: Tensors) -> Tensors:
    op = graph.op
    sums = graph.split(op("Add", fed, recalled), 4, axis=1)
    i, f, g, o = map(op, ("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"), sums)
    c = op("Add", op("Mul", f, before["c"]), op("Mul", i, g))
    return {"h": op("Mul", o, op("Tanh", c)), "c": c, "i": i, "f": f, "g": g, "o": o}


CELLS = {
    "srn": Cell("srn", "h", "", partial(_srn, "Tanh")),
    "relu": Cell("srn", "h", "", partial(_srn, "Relu")),
    "gru": Cell("gru", "h", "rzn", _gru),
    "lstm": Cell("lstm", "hc", "ifgo", _lstm),
}
