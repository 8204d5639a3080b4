"""Have SAELens and sparsify write the small dictionaries of tests/serving/dictionaries/files.

    pip install sae-lens==6.57.2 eai-sparsify==1.3.3
    python tests/helpers/dictionary_fixtures.py

Each is loaded again by its library, whose features and output for the rows `inputs` go into
expected.npz. The tests need neither library.
"""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import sae_lens as lens
import torch
from sae_lens.loading import pretrained_sae_loaders as loaders
from sae_lens.saes.sae import SAEMetadata
from safetensors.torch import load_file, save_file
from sparsify import SparseCoder, SparseCoderConfig

FILES = Path(__file__).parents[1] / "serving" / "dictionaries" / "files"
WIDTH, FEATURES, K = 8, 24, 4

TRANSCODER = {"d_out": WIDTH, "apply_b_dec_to_input": False}
SAE_LENS = {  # each one's class, and settings
    "standard": ("StandardSAE", {}),
    "nothing_subtracted": ("StandardSAE", {"apply_b_dec_to_input": False}),
    "constant_norm": ("StandardSAE", {"normalize_activations": "constant_norm_rescale"}),
    "bfloat16": ("StandardSAE", {"dtype": "bfloat16"}),
    "topk": ("TopKSAE", {"k": K}),
    "topk_layer_norm": ("TopKSAE", {"k": K, "normalize_activations": "layer_norm"}),
    "topk_rescaled": ("TopKSAE", {"k": K, "rescale_acts_by_decoder_norm": True}),
    "topk_in_training": ("TopKTrainingSAE", {"k": K}),
    "jumprelu": ("JumpReLUSAE", {}),
    "gated": ("GatedSAE", {}),
    "transcoder": ("Transcoder", TRANSCODER),
    "skip_transcoder": ("SkipTranscoder", TRANSCODER | {"normalize_activations": "layer_norm"}),
    "jumprelu_transcoder": ("JumpReLUTranscoder", TRANSCODER),
    "jumprelu_skip_transcoder": ("JumpReLUSkipTranscoder", TRANSCODER),
}
SPARSIFY = {  # by folder
    "topk/h.1": {},
    "groupmax/h.1": {"activation": "groupmax"},
    "skip/h.1.mlp": {"skip_connection": True},
    "transcoder/h.1.mlp": {"transcode": True},
    "skip_transcoder/h.1.mlp": {"transcode": True, "skip_connection": True},
}
BEFORE_VERSION_6 = {
    "hook_point": "blocks.1.hook_resid_pre",
    "d_in": WIDTH,
    "d_sae": FEATURES,
    "dtype": "torch.float32",
    "activation_fn_str": "topk",
    "activation_fn_kwargs": {"k": K},
    "normalize_activations": False,
    "model_from_pretrained_kwargs": {},
    "lr": 0.0004,
}


def randomised(module):
    """Biases and thresholds start at 0, which would hide mistakes."""
    for parameter in module.parameters():
        parameter.normal_(std=0.5)
    return module


def answers(sae, inputs):
    return sae.encode(inputs), sae(inputs)


def sae_lens_cases(inputs):
    for name, (kind, settings) in SAE_LENS.items():
        hooks = {"hook_name": "blocks.1.hook_resid_post"}
        if "transcoder" in name:
            hooks = {"hook_name": "blocks.1.mlp.hook_in", "hook_name_out": "blocks.1.hook_mlp_out"}
        config = getattr(lens, f"{kind}Config")(
            d_in=WIDTH, d_sae=FEATURES, metadata=SAEMetadata(**hooks), **settings
        )
        randomised(getattr(lens, kind)(config)).save_model(folder := FILES / "sae_lens" / name)
        yield folder, answers(lens.SAE.load_from_disk(folder, dtype="float32"), inputs)

    # This version reads the old form and cannot write it, so the settings are ours.
    shutil.copytree(FILES / "sae_lens" / "topk", folder := FILES / "sae_lens" / "before_version_6")
    (folder / "cfg.json").write_text(json.dumps(BEFORE_VERSION_6))
    weights = folder / "sae_weights.safetensors"
    save_file(load_file(weights) | {"scaling_factor": torch.ones(FEATURES)}, weights)
    yield folder, answers(lens.SAE.load_from_disk(folder), inputs)


def gemma_scope_cases(inputs):
    """No library writes these. SAELens reads one, as if it had downloaded it."""
    (folder := FILES / "gemma_scope").mkdir()
    weights = load_file(FILES / "sae_lens" / "jumprelu" / "sae_weights.safetensors")
    np.savez(folder / "params.npz", **{name: each.numpy() for name, each in weights.items()})
    with patch.object(loaders, "hf_hub_download", return_value=folder / "params.npz"):
        config, weights, _ = loaders.gemma_2_sae_huggingface_loader(
            "gemma-scope-2b-pt-res", "layer_1", cfg_overrides={"d_in": WIDTH, "d_sae": FEATURES}
        )
    sae = lens.SAE.from_dict(loaders.handle_config_defaulting(config))
    sae.load_state_dict(weights)
    yield folder, answers(sae, inputs)


def sparsify_cases(inputs):
    for name, settings in SPARSIFY.items():
        config = SparseCoderConfig(num_latents=FEATURES, k=K, **settings)
        randomised(SparseCoder(WIDTH, config)).save_to_disk(folder := FILES / "sparsify" / name)
        found = SparseCoder.load_from_disk(folder)(inputs)
        features = torch.zeros(len(inputs), FEATURES)
        yield folder, (features.scatter(1, found.latent_indices, found.latent_acts), found.sae_out)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    shutil.rmtree(FILES, ignore_errors=True)
    inputs = torch.randn(20, WIDTH) * torch.logspace(-2, 1, 20)[:, None] + 0.3
    inputs[0] = 0
    expected = {"inputs": inputs.numpy()}
    for cases in (sae_lens_cases, gemma_scope_cases, sparsify_cases):
        for folder, (features, output) in cases(inputs):
            name = folder.relative_to(FILES).as_posix()
            expected |= {f"{name}:features": features.numpy(), f"{name}:output": output.numpy()}
    np.savez_compressed(FILES / "expected.npz", **expected)


if __name__ == "__main__":
    main()
