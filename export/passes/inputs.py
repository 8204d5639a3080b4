"""The first nodes of a stored graph, which make a model's inputs from a text's tokens."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import TensorProto, helper

from ...common import UserError
from ...serving.graphs.edits import rename_tensors
from ...serving.graphs.rewriter import Rewriter
from ...serving.model import INPUT, IR_VERSION, OPSET, TARGET
from ...serving.session import Arrays, Session
from ...text.tokenizers import Tokenizer

# What an input holds, by its name.
ROLES = {
    "mask": re.compile(r"((attention|input)_)?masks?"),
    "types": re.compile(r"token_type_ids|segment_ids"),
    "positions": re.compile(r"position_ids"),
    "lengths": re.compile(r"(?!max_|min_|total_)(\w+_|seq)?len(gth)?s?"),  # such as x_len
}


@dataclass(frozen=True)
class Input:
    name: str
    role: str = "ids"  # or one of ROLES, or TARGET
    dtype: int = TensorProto.INT64
    one_hot: tuple[int, int] | None = None  # its axis and size. Only the highest ids have a row.


def known_role(name: str) -> str | None:
    return next((role for role, names in ROLES.items() if names.fullmatch(name)), None)


def role_of(name: str) -> str:
    """What an input other than the ids holds."""
    if (role := known_role(name)) is None:
        raise UserError(
            f'The model needs an input "{name}". Beside the token ids, export can supply only '
            "attention_mask, token_type_ids, position_ids and lengths. Rename the input if it is "
            "one of those, or wrap the model in one that computes it."
        )
    return role


def one_hot_sizes(tokenizer: Tokenizer) -> range:
    """The sizes that a one-hot axis may have. Padding and unknown ids often have no row."""
    return range(tokenizer.size - 2, tokenizer.size + 1)


@dataclass(frozen=True)
class Feed:
    """Turns the stored graph's `tokens` into the inputs that the user's model takes."""

    inputs: tuple[Input, ...]
    tokenizer: Tokenizer
    width: int  # the most tokens that the model takes, special ones included
    padded: bool = False  # it takes exactly `width`, so shorter texts are padded
    target_tokenizer: Tokenizer | None = None

    def __post_init__(self) -> None:
        if self.max_length < 2:
            raise UserError(f"--max-length {self.width} leaves no room beside the special tokens.")

    @property
    def max_length(self) -> int:
        return self.width - len(self.tokenizer.prefix) - len(self.tokenizer.suffix)

    @property
    def other_length(self) -> int:
        """A length at which to see whether a model takes more than one."""
        return min(self.max_length * 3 // 4 | 1, self.max_length - 1)

    @property
    def adds_tokens(self) -> bool:
        return self.padded or self.max_length < self.width

    def sample(self, batch: int, length: int) -> Arrays:
        """Random inputs of the stored graph. Each call with these sizes gives the same."""
        rng = np.random.default_rng([batch, length])
        # No text has padding inside it, and a model may count the padding to find a text's length.
        ids = np.arange(self.tokenizer.size)
        used = (ids != self.tokenizer.padding) | (ids == self.tokenizer.unknown)
        inputs = {INPUT: rng.choice(ids[used], (batch, length))}
        inputs[INPUT][-1, -1] = self.tokenizer.size - 1  # too large a vocabulary must always fail
        if self.target_tokenizer is not None:
            shape = (batch, rng.integers(2, 80))
            inputs[TARGET] = rng.integers(self.target_tokenizer.size, size=shape)
        return inputs

    def __call__(self, inputs: Arrays) -> Arrays:
        """The model's inputs, given the stored graph's."""
        values = self._session(inputs).values()
        return {each.name: value for each, value in zip(self.inputs, values, strict=True)}

    def before(self, model: onnx.ModelProto) -> onnx.ModelProto:
        """A copy of the model that takes the stored graph's inputs."""
        fed = onnx.ModelProto()
        fed.CopyFrom(model)
        names = {each.name: f"{each.name}.fed" for each in self.inputs}
        rename_tensors(fed.graph, names)
        del fed.graph.input[:]
        fed.graph.input.append(_ids(INPUT, "length"))
        if self.target_tokenizer is not None:
            fed.graph.input.append(_ids(TARGET, "target_length"))
        graph = Rewriter(fed, "feed")
        values = self._values(graph)
        for each in self.inputs:
            value = values[each.role]
            if each.one_hot is not None:
                axis, size = each.one_hot
                rows = np.arange(self.tokenizer.size - size, self.tokenizer.size)
                column = graph.op("Unsqueeze", value, [axis])
                value = graph.op("Equal", column, rows[:, None] if axis == 1 else rows)
            graph.op("Cast", value, to=each.dtype, output=names[each.name])
        graph.keep(*graph.old)
        return fed

    def _values(self, graph: Rewriter) -> dict[str, str]:
        op, ids = graph.op, INPUT
        for token in reversed(self.tokenizer.prefix):
            ids = op("Pad", ids, [0, 1, 0, 0], token)
        for token in self.tokenizer.suffix:
            ids = op("Pad", ids, [0, 0, 0, 1], token)
        length = op("Shape", ids, start=1)
        if self.padded:
            pads = op("Concat", [0, 0, 0], op("Sub", self.width, length), axis=0)
            ids = op("Pad", ids, pads, self.tokenizer.padding)
        counting = op("Range", 0, op("Squeeze", op("Shape", ids, start=1)), 1)
        positions = op("Expand", counting, op("Shape", ids))
        return {
            "ids": ids,
            "mask": op("Less", positions, length),
            "types": op("Mul", positions, 0),
            "positions": positions,
            "lengths": op("Expand", length, op("Shape", ids, end=1)),
            TARGET: TARGET,
        }

    @cached_property
    def _session(self) -> Session:
        outputs = [onnx.ValueInfoProto(name=each.name) for each in self.inputs]
        empty = helper.make_model(
            helper.make_graph([], "feed", [], outputs),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        return Session(self.before(empty).SerializeToString())


def _ids(name: str, length: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", length])
