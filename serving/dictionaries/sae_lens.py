"""SAELens's autoencoders and transcoders."""

from pathlib import Path

import numpy as np

from ...common.progress import note
from .contents import Settings, Tensors
from .dictionary import Decoder, Dictionary, Hook
from .encoder import NORMALISATIONS, Encoder

ARCHITECTURES = (
    *("standard", "topk", "jumprelu", "gated"),
    *("transcoder", "skip_transcoder", "jumprelu_transcoder", "jumprelu_skip_transcoder"),
)
SETTINGS = (
    *("architecture", "d_in", "d_sae", "d_out", "dtype", "device", "metadata", "k"),
    *("apply_b_dec_to_input", "normalize_activations", "reshape_activations"),
    "rescale_acts_by_decoder_norm",
    # The rest matter only in training.
    *("aux_loss_coefficient", "decoder_init_norm", "use_sparse_activations", "lp_norm"),
    *("l0_coefficient", "l0_warm_up_steps", "l1_coefficient", "l1_warm_up_steps", "target_l0"),
    *("jumprelu_bandwidth", "jumprelu_init_threshold", "jumprelu_sparsity_loss_mode"),
    *("jumprelu_ste_to_input", "jumprelu_tanh_scale", "pre_act_loss_coefficient"),
)
RENAMED = {  # before version 6
    "hook_point": "hook_name",
    "hook_point_head_index": "hook_head_index",
    "activation_fn_str": "activation_fn",
}


def read_sae_lens(weights_file: Path) -> Dictionary:
    settings = _settings(weights_file.with_name("cfg.json"))
    architecture = settings.choice("architecture", ARCHITECTURES, "standard")
    normalisation = settings.choice("normalize_activations", NORMALISATIONS, "none")
    if (head := settings.get("metadata.hook_head_index", int)) is not None:
        settings.refuse("hook_head_index", head)
    transcodes = architecture.endswith("transcoder")

    tensors = Tensors(weights_file)
    weights = np.ascontiguousarray(tensors.take("W_enc", None, None).T)
    features, width = weights.shape
    directions = tensors.take("W_dec", features, None if transcodes else width)
    output_bias = tensors.take("b_dec", directions.shape[1])
    skip = tensors.take("W_skip", len(output_bias), width) if "skip" in architecture else None
    bias = tensors.take("b_gate" if architecture == "gated" else "b_enc", features)
    threshold = tensors.take("threshold", features) if "jumprelu" in architecture else None
    magnitude = None
    if architecture == "gated":
        scale = np.exp(tensors.take("r_mag", features))
        magnitude = scale, (tensors.take("b_mag", features) - scale * bias).astype(np.float32)
    if architecture == "topk" and settings.get("rescale_acts_by_decoder_norm", bool):
        norms = np.linalg.norm(directions, axis=1)
        weights, bias = weights * norms[:, None], bias * norms
        directions /= np.where(norms > 0, norms, 1)[:, None]
    if np.allclose(tensors.left.get("scaling_factor", 0), 1):  # of fine-tuning, in old files
        del tensors.left["scaling_factor"]
    tensors.refuse_others()

    subtracts = settings.get("apply_b_dec_to_input", bool, True) and not transcodes
    reads, predicts = (settings.get(f"metadata.hook_name{end}", str) for end in ("", "_out"))
    centred = "metadata.model_from_pretrained_kwargs.center_writing_weights"
    return Dictionary(
        format=f"SAELens {architecture}",
        encoder=Encoder(
            weights=weights,
            bias=bias,
            centre=output_bias if subtracts else None,
            normalisation=normalisation,
            threshold=threshold,
            k=settings.k("k", features) if architecture == "topk" else None,
            magnitude=magnitude,
        ),
        decoder=Decoder(directions, output_bias, skip),
        reads=Hook(reads) if reads else None,
        transcodes=transcodes,
        predicts=Hook(predicts) if predicts else None,
        centred=settings.get(centred, bool, False),
    )


def _settings(path: Path) -> Settings:
    """In the form of version 6. Older files are flat, and have all the settings of training too."""
    settings = Settings(path)
    if "metadata" in settings.entries:
        settings.refuse_others(SETTINGS)
        return settings
    if "hook_point" in settings.entries and "model_from_pretrained_kwargs" not in settings.entries:
        note(
            f"{path} does not say whether the residual stream was centred, so it is not. If it "
            'was, add "model_from_pretrained_kwargs": {"center_writing_weights": true}.'
        )
    flat = settings.entries = {RENAMED.get(key, key): x for key, x in settings.entries.items()}
    if settings.choice("activation_fn", ("relu", "topk"), "relu") == "topk":
        flat |= {"architecture": "topk", "k": settings.get("activation_fn_kwargs.k", int)}
    if isinstance(normalises := flat.get("normalize_activations"), bool):
        flat["normalize_activations"] = "expected_average_only_in" if normalises else "none"
    flat["metadata"] = dict(flat)
    return settings
