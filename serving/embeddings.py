"""A model's own vector for each token."""

import numpy as np
from onnx import numpy_helper

from ..common.arrays import Floats
from .graphs.origins import constants_of, lineage, producers_of, unaliased
from .model import INPUT, Model


def token_embeddings(model: Model) -> Floats | None:
    """[tokens, width]: the table in which the model looks up its ids, if one can be found."""
    if model.recipe is not None:
        from .pytorch.loader import embedding_table

        return embedding_table(model)
    graph = model.stored_graph().graph
    constants, producers = constants_of(graph), producers_of(graph)
    for node in graph.node:
        if node.op_type != "Gather":
            continue
        table = constants.get(unaliased(node.input[0], producers))
        if table is None or len(table.dims) != 2 or table.dims[0] < model.tokenizer.size:
            continue
        steps = list(lineage(node.input[1], producers))
        origin = steps[-1].input[:1] if steps else node.input[1:]
        # The index of a table of positions comes from the ids too, but only from their shape.
        if origin == [INPUT] and all(step.op_type != "Shape" for step in steps):
            return np.asarray(numpy_helper.to_array(table)[: model.tokenizer.size], np.float32)
    return None
