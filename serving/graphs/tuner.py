"""A derived graph made fast for a device."""

import onnx

from ...common import UserError
from ...common.progress import note
from ..model import Model
from ..session import Session
from . import Graph
from .packed import SUM, Packed
from .parity import TOLERANCE, error_of
from .planar import planar
from .winograd import FEWEST_PAIRS, winograd


class Inexact(UserError):
    """A derived graph does not give what the stored one does."""


def tune(model: Model, graph: Graph, device: str) -> tuple[onnx.ModelProto, Session]:
    """The graph for `device`, and the session on the CPU that passed the check.

    On a GPU the convolutions stay as they are, for cuDNN to choose their algorithm.
    """
    for fast in (True, False) if device == "cpu" else (False,):
        tuned = _for_cpu(model, graph) if fast else graph.derive(model)
        session = Session(tuned.SerializeToString())
        if (error := error_of(session, model, graph)) <= TOLERANCE:
            return tuned, session
        if fast:
            note(f"Faster convolutions would be off by {error:.1e} here. Using plain ones.")
    raise Inexact(
        f"A graph derived from {model.name} differs from the stored one by {error:.1e}. "
        "This is a bug in unitgloss: please report it."
    )


def _for_cpu(model: Model, graph: Graph) -> onnx.ModelProto:
    # Picking and masking positions are cheap in Winograd's layout, and break up a 2-D one.
    broken_up = graph.narrow or isinstance(graph, Packed)
    return planar(winograd(graph.derive(model), 0 if broken_up else FEWEST_PAIRS))


def to_half(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Weights and arithmetic in float16. Means are still taken, and returned, in float32."""
    from onnxruntime.transformers import float16

    kept = [*float16.DEFAULT_OP_BLOCK_LIST, "ReduceMean"]
    sums = [node.name for node in graph.graph.node if node.name.startswith(SUM)]
    half: onnx.ModelProto = float16.convert_float_to_float16(
        graph, keep_io_types=True, op_block_list=kept, node_block_list=sums
    )
    return half
