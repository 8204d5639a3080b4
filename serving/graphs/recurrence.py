"""A recurrent network as a graph: a Scan for each layer, with its input's projection outside."""

from collections.abc import Sequence

import onnx
from onnx import TensorProto, helper, numpy_helper

from ..model import INPUT, IR_VERSION, OPSET, Layer
from ..network import BIAS, EMBEDDING, WARM_STATE, LayerWeights, Network
from .cells import CELLS, Tensors
from .rewriter import Rewriter

STATE, LAST_STATE = "state", "last_state"  # [batch, width]
MASK = "mask"  # [batch, size]
EDITS = "edits"  # [batch, length, width]
BELOW = "below"  # [batch, length, units]: the h under the first layer that runs

SWAP = [1, 0, 2]  # a Scan has time first


def layers_of(network: Network) -> tuple[Layer, ...]:
    return tuple(
        Layer(name, units, f"{name}.steps", 2, 1, 0, f"{name}.steps", 2)
        for name, units in network.components.items()
    )


def recurrent_graph(
    network: Network, task: str, inputs: Sequence[str] = (INPUT,), first_layer: int = 0
) -> onnx.ModelProto:
    """Its outputs are each component's mean, the `task` and LAST_STATE.

    Of STATE, MASK and EDITS, it takes those that `inputs` names. It takes BELOW in place of tokens
    if its `first_layer` is not the lowest, and then passes on the lower layers' states as they are.
    """
    weights = [numpy_helper.from_array(value, name) for name, value in network.weights.items()]
    graph = Rewriter(_empty(weights), "recurrent")
    op = graph.op
    state = STATE
    if STATE not in inputs:
        rows = op("ConstantOfShape", op("Concat", op("Shape", INPUT, end=1), [1], axis=0))
        state = op("Add", rows, WARM_STATE)

    last = {name: _cut(graph, state, columns, 1) for name, columns in network.columns.items()}
    below = op("Transpose", BELOW, perm=SWAP) if first_layer else None
    for depth, layer in list(enumerate(network.sizes))[first_layer:]:
        fed = _project(graph, below, LayerWeights.at(depth))
        last |= _scan(graph, network, depth, fed, last, inputs)
        below = f"{layer}.h.scanned"
    op("Concat", *last.values(), axis=1, output=LAST_STATE)

    shapes = {LAST_STATE: [network.width], task: [len(network.weights[BIAS])]}
    for each in layers_of(network):
        op("Transpose", f"{each.name}.scanned", perm=SWAP, output=each.tensor)
        op("ReduceMean", each.tensor, [1], keepdims=0, output=each.name)
        shapes[each.name] = [each.units]
    top = op("Gather", f"{[*network.sizes][-1]}.h.steps", -1, axis=1)
    op("Gemm", top, network.readout, BIAS, transB=1, output=task)

    proto = graph.model.graph
    proto.input.extend(_inputs(network, first_layer))
    proto.output.extend(_tensor(name, "batch", *shape) for name, shape in shapes.items())
    return graph.model


def _project(graph: Rewriter, below: str | None, weights: LayerWeights) -> str:
    """Wx + b, as [length, batch, gates * units]. Each distinct token's is computed once."""
    op = graph.op
    if below is not None:
        return op("Add", op("MatMul", below, op("Transpose", weights.input)), weights.input_bias)
    tokens = op("Transpose", INPUT)
    graph.keep(helper.make_node("Unique", [tokens], ["distinct", "", "places"]))
    embedded = op("Gather", EMBEDDING, "distinct")
    projected = op("Gemm", embedded, weights.input, weights.input_bias, transB=1)
    return op("Gather", projected, op("Reshape", "places", op("Shape", tokens)))


def _scan(
    graph: Rewriter, network: Network, depth: int, fed: str, first: Tensors, inputs: Sequence[str]
) -> Tensors:
    """Give each component at every step as NAME.scanned, and return the last states."""
    cell, weights, layer = CELLS[network.cell], LayerWeights.at(depth), [*network.sizes][depth]
    states = [f"{layer}.{x}" for x in cell.states]
    components = [f"{layer}.{x}" for x in cell.states + cell.gates]
    initial, sequences = [first[name] for name in states], {f"{layer}.fed": fed}

    body = Rewriter(_empty([]), layer)
    before = {x: f"{layer}.{x}.before" for x in cell.states}
    recalled = body.op("Gemm", before["h"], weights.state, weights.state_bias, transB=1)
    now = dict(
        zip(components, cell.step(body, f"{layer}.fed", recalled, before).values(), strict=True)
    )
    if EDITS in inputs:
        for name in states:
            edits = _cut(graph, EDITS, network.columns[name], 2)
            sequences[f"{name}.edit"] = graph.op("Transpose", edits, perm=SWAP)
            now[name] = body.op("Add", now[name], f"{name}.edit")
    if MASK in inputs:
        mask = _cut(graph, MASK, network.units[layer], 1)
        initial = [graph.op("Mul", state, mask) for state in initial]
        now |= {name: body.op("Mul", now[name], mask) for name in states}

    given = [now[name] for name in states] + [body.op("Identity", now[x]) for x in components]
    step = body.model.graph
    step.input.extend(_tensor(name, None, None) for name in (*before.values(), *sequences))
    step.output.extend(_tensor(name, None, None) for name in given)
    last = {name: f"{name}.last" for name in states}
    outputs = [*last.values(), *(f"{name}.scanned" for name in components)]
    taken = [*initial, *sequences.values()]
    graph.keep(helper.make_node("Scan", taken, outputs, body=step, num_scan_inputs=len(sequences)))
    return last


def _inputs(network: Network, first_layer: int) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(INPUT, TensorProto.INT64, ["batch", "length"]),
        _tensor(BELOW, "batch", "length", [*network.sizes.values()][first_layer - 1]),
        _tensor(STATE, "batch", network.width),
        _tensor(MASK, "batch", network.size),
        _tensor(EDITS, "batch", "length", network.width),
    ]


def _cut(graph: Rewriter, tensor: str, part: slice, axis: int) -> str:
    return graph.op("Slice", tensor, [part.start], [part.stop], [axis])


def _tensor(name: str, *shape: str | int | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _empty(weights: list[onnx.TensorProto]) -> onnx.ModelProto:
    graph = helper.make_graph([], "recurrent", [], [], weights)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
