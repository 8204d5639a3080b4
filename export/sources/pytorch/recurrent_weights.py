"""Reading the weights of a recurrent network of ours, or of a user's language model."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from ....common import UserError
from ....common.arrays import Floats, Integers
from ....common.progress import note
from ....models.checkpoint import Checkpoint
from ....serving.model import NEXT_WORD, VALUE
from ....serving.network import BIAS, EMBEDDING, UNTIED, LayerWeights, Network
from ....text.tokenizers import Tokenizer
from ...weights import broken_parameter
from ..recurrent import RecurrentSource, gives_the_same
from ..source import DEFAULT_MAX_LENGTH, require_storable
from .hooks import evaluating

CELLS = {"RNN_TANH": "srn", "RNN_RELU": "relu", "GRU": "gru", "LSTM": "lstm"}


def trained_source(checkpoint: Checkpoint, max_length: int | None) -> RecurrentSource:
    module, arguments = checkpoint.module, checkpoint.origin["arguments"]
    weights = {name: value.numpy() for name, value in module.state_dict().items()}
    return RecurrentSource(
        Network(arguments["cell"], weights),
        checkpoint.tokenizer,
        max_length or checkpoint.max_length,
        VALUE if arguments.get("outputs") else NEXT_WORD,
        checkpoint.origin,
        lambda tokens: module(torch.from_numpy(tokens))[:, -1].detach().numpy(),
    )


def language_model_source(
    module: nn.Module, tokenizer: Tokenizer, max_length: int | None
) -> RecurrentSource | None:
    """None unless the module is an embedding, recurrent layers and a linear next-word layer."""
    tables = [each for each in module.modules() if isinstance(each, nn.Embedding)]
    stack = [each for each in module.modules() if isinstance(each, nn.RNNBase)]
    dense = [each for each in module.modules() if isinstance(each, nn.Linear)]
    if len(tables) != 1 or not stack or not dense:
        return None
    if not tokenizer.size <= tables[0].num_embeddings == dense[-1].out_features:
        return None
    require_storable(sum(weight.nbytes for weight in module.parameters()))
    if (network := _network(tables[0], stack, dense[-1])) is not None:
        origin = {"architecture": "torch", "class": type(module).__name__}
        longest = max_length or DEFAULT_MAX_LENGTH
        for batch_first in (True, False):
            reference = partial(_last_outputs, module, batch_first)
            source = RecurrentSource(network, tokenizer, longest, NEXT_WORD, origin, reference)
            if gives_the_same(source):
                return source
        if broken := broken_parameter(module):
            raise UserError(f"{broken} Nothing was written.")
    note(
        f"{type(module).__name__} does not compute what its embedding, recurrent layers and last "
        "linear layer do on their own. It is exported without gates, and not as a language model."
    )
    return None


def _network(table: nn.Embedding, stack: list[nn.RNNBase], decoder: nn.Linear) -> Network | None:
    widths = [table.embedding_dim, *(rnn.hidden_size for rnn in stack)]
    if widths != [*(rnn.input_size for rnn in stack), decoder.in_features] or any(
        rnn.bidirectional or rnn.proj_size or rnn.mode != stack[0].mode for rnn in stack
    ):
        return None
    bias = torch.zeros(decoder.out_features) if decoder.bias is None else decoder.bias
    weights: dict[str, torch.Tensor] = {EMBEDDING: table.weight, BIAS: bias}
    if not torch.equal(decoder.weight, table.weight):
        weights[UNTIED] = decoder.weight
    layers: list[Any] = [layer for rnn in stack for layer in rnn.all_weights]
    for depth, layer in enumerate(layers):
        absent = [torch.zeros(len(layer[0]))] * (4 - len(layer))  # with bias=False
        weights |= zip(LayerWeights.at(depth), [*layer, *absent], strict=True)
    return Network(CELLS[stack[0].mode], {name: x.detach().numpy() for name, x in weights.items()})


def _last_outputs(module: nn.Module, batch_first: bool, tokens: Integers) -> Floats:
    """Calls the module in the usual ways: with the ids alone, or also with a state of zeros.

    One text at a time, so that the order of the outputs' axes does not matter.
    """
    parameters = inspect.signature(module.forward).parameters.values()
    stateful = sum(each.default is each.empty for each in parameters) > 1

    def call(ids: torch.Tensor) -> torch.Tensor:
        first_state = getattr(module, "init_hidden", lambda _: None)
        result = module(ids, first_state(1)) if stateful else module(ids)
        scores: torch.Tensor = result[0] if isinstance(result, tuple | list) else result
        return scores.reshape(-1, scores.shape[-1])[-1]

    with evaluating(module), torch.no_grad(), suppress(Exception):  # the user's code may raise any
        texts = torch.from_numpy(tokens).unsqueeze(1 if batch_first else 2)
        return torch.stack([call(text) for text in texts]).numpy()
    return np.zeros(0, np.float32)
