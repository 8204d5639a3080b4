"""Telling a dictionary's format from its files, and the readers of the simpler formats."""

import os
from pathlib import Path

import numpy as np

from ...common import UserError
from .contents import Settings, Tensors
from .dictionary import Decoder, Dictionary, Hook
from .encoder import Encoder
from .sae_lens import read_sae_lens

SPARSIFY_SETTINGS = (
    *("activation", "k", "skip_connection", "transcode"),
    *("d_in", "expansion_factor", "num_latents", "normalize_decoder", "multi_topk"),
)


def read_sparsify(weights_file: Path) -> Dictionary:
    """Its folder is named after a module of the model, or is that one's seedN."""
    settings = Settings(weights_file.with_name("cfg.json"))
    settings.refuse_others(SPARSIFY_SETTINGS)
    activation = settings.choice("activation", ("topk", "groupmax"), "topk")
    transcodes = settings.get("transcode", bool, False)

    tensors = Tensors(weights_file)
    weights = tensors.take("encoder.weight", None, None)
    features, width = weights.shape
    k = settings.k("k", features)
    if activation == "groupmax" and features % k:
        raise UserError(f"In {settings.path}, groupmax needs a k that divides {features:,}.")
    skip = tensors.take("W_skip", width, width) if settings.get("skip_connection", bool) else None
    decoder = Decoder(tensors.take("W_dec", features, width), tensors.take("b_dec", width), skip)
    encoder = Encoder(
        weights=weights,
        bias=tensors.take("encoder.bias", features),
        centre=None if transcodes else decoder.bias,
        k=k,
        grouped=activation == "groupmax",
    )
    tensors.refuse_others()

    folder = Path(os.path.abspath(weights_file.parent))  # noqa: PTH100  (a link keeps its name)
    module = folder.parent.name if folder.name.startswith("seed") else folder.name
    return Dictionary(
        format=f"sparsify {activation}{' transcoder' * transcodes}",
        encoder=encoder,
        decoder=decoder,
        reads=Hook(module, "input" if transcodes else "output"),
        transcodes=transcodes,
        predicts=Hook(module) if transcodes else None,
    )


def read_gemma_scope(file: Path) -> Dictionary:
    tensors = Tensors(file)
    weights = np.ascontiguousarray(tensors.take("W_enc", None, None).T)
    features, width = weights.shape
    bias, threshold = tensors.take("b_enc", features), tensors.take("threshold", features)
    decoder = Decoder(tensors.take("W_dec", features, width), tensors.take("b_dec", width))
    tensors.refuse_others()
    encoder = Encoder(weights=weights, bias=bias, threshold=threshold)
    return Dictionary(format="Gemma Scope", encoder=encoder, decoder=decoder)


def read_directions(file: Path) -> Dictionary:
    """A matrix [features, width], or one direction."""
    tensors = Tensors(file)
    if len(tensors.left) != 1:
        raise UserError(
            f"{file} holds {len(tensors.left)} arrays, and a file of directions holds one. An "
            f"autoencoder's weights must keep their own name: {', '.join(BY_NAME)}."
        )
    [name] = tensors.left
    tensors.left[name] = np.atleast_2d(tensors.left[name])
    weights = np.ascontiguousarray(tensors.take(name, None, None))
    encoder = Encoder(weights=weights, bias=np.zeros(len(weights), np.float32), linear=True)
    return Dictionary(format="directions", encoder=encoder)


BY_NAME = {
    "sae_weights.safetensors": read_sae_lens,
    "sae.safetensors": read_sparsify,
    "params.npz": read_gemma_scope,
}
BY_SUFFIX = {".npz": read_gemma_scope, ".npy": read_directions, ".safetensors": read_directions}


def read_dictionary(file: Path) -> Dictionary:
    """`file` is the one with its weights."""
    if not (reader := BY_NAME.get(file.name) or BY_SUFFIX.get(file.suffix)):
        raise UserError(
            f"{file} is no dictionary. Give a folder of SAELens or sparsify, or a file that ends "
            f"in {', '.join(BY_SUFFIX)}. Pickles, such as .pt files, can run code and are not read."
        )
    return reader(file)
