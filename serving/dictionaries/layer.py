"""A dictionary that is set on a model: one more layer, whose units are its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...common import UserError
from ...common.arrays import Floats, Integers
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...common.options import comma_listed
from ...common.progress import note
from ..inference import Inference
from ..model import Layer, Model
from .dictionary import Dictionary, Hook
from .files import HUB, find_weights, hash_of, name_and_source
from .formats import read_dictionary
from .hooks import vector_at
from .wiring import Vector, find_vector

UNCENTRED = ("ffn", "mlp_in", "mlp_normalised")  # these are not in the residual stream


@dataclass(frozen=True, kw_only=True)
class FeatureLayer(Layer):
    """No backend computes it. It has the positions of the layers that it is worked out from."""

    dictionary: Dictionary = field(repr=False)
    reads: Vector
    writes: Vector | None  # what it should reconstruct. A transcoder's may be unknown.
    origin: str  # where its files are
    hash: str  # of its files, and of the places that it reads and writes

    @property
    def computed_from(self) -> tuple[Layer, ...]:
        written = self.writes.layers if self.writes else ()
        return tuple(dict.fromkeys(self.reads.layers + written))

    def alone_in(self, model: Model) -> Model:
        """The model with this as its only layer, by which to check a user's layers and units."""
        return replace(model, layers=(self,), default_layers=(self.name,))

    def along(self, inference: Inference, text: str, feature: int) -> Floats:
        """A feature's value at each position of a text, which follows any start tokens."""
        start = inference.model.start_tokens
        own = inference.encode([text], inference.model.max_length - len(start))
        found: dict[str, Floats] = {}

        def visit(_: Integers, layers: list[Floats]) -> None:
            for layer, values in zip(self.reads.layers, layers, strict=True):
                found[layer.name] = values[0, len(start) :]

        inference.visit_positions(own.after(start), self.reads.layers, visit)
        return self.dictionary.encoder.values(self.reads.of(found), np.array([feature]))[:, 0]


def feature_layer(
    model: Model, given: PathLike, layers: str | Sequence[str] | None, flag: str = "--layers"
) -> FeatureLayer:
    """For `--dictionary [NAME=]PATH`. If `layers` names another than NAME, it reads that."""
    name, source = name_and_source(given)
    if any(layer.name == name for layer in model.layers):
        raise UserError(f"{model.name} has a layer {name}. Give the dictionary another name.")
    weights = find_weights(source)
    dictionary = read_dictionary(weights)
    reads = _read_by(dictionary, model, None if comma_listed(layers) == [name] else layers, flag)
    if reads.width != dictionary.width:
        raise UserError(
            f"{source} reads vectors of {dictionary.width:,} numbers, and {reads.name} of "
            f"{model.name} has {reads.width:,}. It was made for another layer or model."
        )
    writes = _found(model, dictionary.predicts) if dictionary.transcodes else reads
    if writes and writes.width != dictionary.directions.shape[1]:
        writes = None
    places = dict.fromkeys(vector.name for vector in (reads, writes) if vector)

    def as_trained(vector: Vector) -> Vector:
        return replace(vector, centred=dictionary.centred and not vector.name.startswith(UNCENTRED))

    return FeatureLayer(
        **replace(reads.layers[0], name=name, units=len(dictionary)).to_json(),
        dictionary=dictionary,
        reads=as_trained(reads),
        writes=writes and as_trained(writes),
        origin=source if source.startswith(HUB) else str(Path(source).expanduser().absolute()),
        hash=fingerprint(hash_of(weights), *places),
    )


def _read_by(
    dictionary: Dictionary, model: Model, layers: str | Sequence[str] | None, flag: str
) -> Vector:
    hook = dictionary.reads
    if layers is not None:
        if len(names := comma_listed(layers)) != 1 or layers == "all":
            raise UserError(f"A dictionary reads one layer. Give only that to {flag}.")
        chosen, own = find_vector(model, names[0]), _found(model, hook)
        if own and own.name != chosen.name:
            note(f"Warning: the dictionary was made for {own.name}, and reads {chosen.name}.")
        return chosen
    if hook is None:
        raise UserError(f"The dictionary's file names no layer. Give the one it reads to {flag}.")
    try:
        return vector_at(model, hook)
    except UserError as error:
        place = f"{'the input of ' * (hook.side == 'input')}{hook.name:.80}"
        raise UserError(
            f"The dictionary reads {place}. {error} If a layer holds that, give it to {flag}."
        ) from error


def _found(model: Model, hook: Hook | None) -> Vector | None:
    try:
        return vector_at(model, hook) if hook else None
    except UserError:
        return None
