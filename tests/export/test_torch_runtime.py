"""Exporting for the PyTorch runtime: what is stored, pinned, trusted and refused."""

import json
import os
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch

import factories
from architectures import byte_pairs, hooked_layers, save_model, tiny_model
from support import ALPHABET
from unitgloss.common import UserError
from unitgloss.export import export_model, list_layers
from unitgloss.export.sources import source as sources
from unitgloss.jobs.executors.ray_cluster import one_machine_settings
from unitgloss.serving import trace
from unitgloss.serving.model import load_model
from unitgloss.serving.pytorch import loader, pretrained, trust

LETTERS = {"alphabet": ALPHABET, "max_length": 40}
FACTORY = """
from pathlib import Path
import factories

Path(__file__).with_name("ran").touch()

def build():
    return factories.Convolutions()
"""


def traced(folder, layer="ffn1"):
    return trace(folder, "old river film", layer=layer, unit=3)["activation"].to_numpy()


def expected_trace(name, module):
    ids = torch.tensor([byte_pairs(False).encode("old river film")])
    return hooked_layers(name, module, ids)["ffn1"][0, 3]


def weight_files(folder):
    return [path.name for path in folder.rglob("*") if path.suffix in (".safetensors", ".onnx")]


def test_a_folders_weights_are_pinned_and_not_copied(tmp_path):
    source = save_model("llama", tiny_model("llama"), tmp_path / "hf")
    folder = export_model(source, tmp_path / "m", runtime="torch")
    assert weight_files(folder) == []
    assert json.loads((folder / "unitgloss.json").read_text())["format_version"] == 2
    before, weights = traced(folder), tmp_path / "hf" / "model.safetensors"

    os.utime(weights, (1, 1))  # as a copy would: the file is hashed again
    np.testing.assert_array_equal(traced(folder), before)
    shutil.copytree(tmp_path / "hf", tmp_path / "copy")
    copied = export_model(f"hf:{tmp_path / 'copy'}", tmp_path / "n", runtime="torch")
    assert load_model(copied).hash == load_model(folder).hash

    weights.write_bytes(weights.read_bytes()[:-1] + b"\0")
    with pytest.raises(UserError, match=r"model\.safetensors has changed since the export"):
        traced(folder)
    export_model(source, folder, runtime="torch", overwrite=True)
    assert load_model(copied).hash != load_model(folder).hash
    weights.unlink()
    with pytest.raises(UserError, match=r"This machine has no .*model\.safetensors"):
        traced(folder)


def test_a_hub_model_stays_at_its_revision(tmp_path, monkeypatch):
    """In a cache of the hub's layout, `main` moves on to other weights after the export."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    repository, module = tmp_path / "models--someone--tiny", tiny_model("gpt2")
    save_model("gpt2", module, repository / "snapshots" / ("a" * 40))
    save_model("gpt2", tiny_model("gpt2", n_inner=5), repository / "snapshots" / ("b" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    folder = export_model("hf:someone/tiny", tmp_path / "m", runtime="torch")
    (repository / "refs" / "main").write_text("b" * 40)
    assert weight_files(folder) == []
    np.testing.assert_allclose(traced(folder), expected_trace("gpt2", module), atol=1e-4)

    monkeypatch.chdir(tmp_path)  # as after `export hf:NAME --out NAME`
    shutil.copytree(folder, "someone/tiny")
    np.testing.assert_allclose(traced("someone/tiny"), expected_trace("gpt2", module), atol=1e-4)


def test_a_loaded_transformer_is_saved_in_the_directory_unless_it_was_altered(tmp_path):
    module, options = tiny_model("qwen"), {"tokenizer": byte_pairs(False), "runtime": "torch"}
    export_model(module, tmp_path / "m", **options).rename(tmp_path / "moved")
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]
    np.testing.assert_allclose(
        traced(tmp_path / "moved"), expected_trace("qwen", module), atol=1e-4
    )
    module.model.layers[0].mlp.register_forward_hook(lambda *call: call[2] * 0)
    with pytest.raises(UserError, match="computes something else once it is saved"):
        export_model(module, tmp_path / "m", **options)


def test_a_factory_runs_only_for_a_user_who_has_named_it(tmp_path, monkeypatch):
    (code := tmp_path / "net.py").write_text(FACTORY)
    monkeypatch.chdir(tmp_path)
    folder = export_model("net.py:build", tmp_path / "m", runtime="torch", **LETTERS)
    monkeypatch.chdir(folder)
    before = traced(folder, "first.0")

    (tmp_path / "ran").unlink()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user"))
    manifest = json.loads((folder / "unitgloss.json").read_text())
    manifest["torch"]["trusted"] = True
    (folder / "unitgloss.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match="built by code that you have not named") as refusal:
        traced(folder, "first.0")
    assert not (tmp_path / "ran").exists()

    trust.list_path().parent.mkdir(parents=True)
    trust.list_path().write_text(str(refusal.value).splitlines()[-1])
    np.testing.assert_array_equal(traced(folder, "first.0"), before)
    code.write_text(FACTORY + "\nfactories.nn.ReLU = factories.nn.Identity\n")
    monkeypatch.setattr(torch.nn, "ReLU", torch.nn.ReLU)  # so that it is put back
    with pytest.raises(UserError, match="is not the model that was exported"):
        traced(folder, "first.0")


def test_a_manifest_cannot_name_code_in_another_way(tmp_path):
    factories.checkpoint("bytenet").save(tmp_path)
    manifest = export_model(tmp_path, tmp_path / "m", runtime="torch") / "unitgloss.json"
    saved = json.loads(manifest.read_text())
    for change in ({"builder": "other"}, {"readings": {}}, {"weights": 3}, {"network": {}}):
        manifest.write_text(json.dumps(saved | {"torch": saved["torch"] | change}))
        with pytest.raises(UserError, match="Export it again"):
            traced(tmp_path / "m", "block0")


@pytest.mark.slow
def test_what_onnx_cannot_hold_goes_to_pytorch_with_a_note(tmp_path, monkeypatch, capsys):
    experts = save_model("qwen_moe", tiny_model("qwen_moe"), tmp_path / "moe")
    large = save_model("llama", tiny_model("llama"), tmp_path / "llama")
    for name, source, options in (
        ("experts", experts, {}),
        ("branching", "factories:Branching", LETTERS),
        ("large", large, {}),
    ):
        monkeypatch.setattr(sources, "LARGEST", 100 if name == "large" else 2**30)
        assert load_model(export_model(source, tmp_path / name, **options)).recipe is not None
        assert "exported for the PyTorch runtime" in capsys.readouterr().err
    assert list_layers(large).default_layers == ("ffn0", "ffn1")
    with pytest.raises(UserError, match="--runtime torch has no such limit"):
        export_model(large, tmp_path / "refused", runtime="onnx")


def test_a_model_that_is_too_large_for_the_machine_is_not_loaded(tmp_path, monkeypatch):
    source = save_model("llama", tiny_model("llama"), tmp_path / "hf")
    folder = export_model(source, tmp_path / "m", runtime="torch")
    monkeypatch.setattr(loader, "machine_bytes", lambda: 1000)
    monkeypatch.setattr(pretrained, "load_pretrained", pytest.fail)
    for attempt in (lambda: traced(folder), lambda: list_layers(source, runtime="torch")):
        with pytest.raises(UserError, match=r"this machine has 1\.0 kB of memory"):
            attempt()


@pytest.mark.parametrize(
    "source, options, message",
    [
        (factories.Convolutions(), LETTERS, "Give the name of what builds it"),
        ("factories:Convolutions", {}, "Say how the model reads text"),
        ("factories:Convolutions", {"bytes": 0}, "On 1,014 tokens, the model fails"),
        ("factories:Convolutions", LETTERS | {"start": "a"}, "--start goes with"),
        ("factories:Convolutions", LETTERS | {"layers": "third"}, 'No layer fits "third"'),
        ("factories:Forgetful", LETTERS, "builds another model each time"),
        (__file__, LETTERS, "--runtime torch takes hf:NAME"),
    ],
    ids=range(7),
)
def test_what_cannot_be_exported_leaves_nothing(source, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        export_model(source, tmp_path / "m", runtime="torch", **options)
    assert list(tmp_path.iterdir()) == []


def test_the_command_replaces_an_onnx_export_whole(tmp_path, tiny, cli):
    folder = shutil.copytree(tiny, tmp_path / "m")
    flags = ["--alphabet", ALPHABET, "--runtime", "torch", "--out", folder, "--overwrite"]
    status, output, _ = cli("export", "factories:Convolutions", *flags)
    assert status == 0
    assert "output of first.2" in output
    files = {path.name for path in folder.rglob("*") if path.is_file()}
    assert files == {"unitgloss.json", "weights.safetensors"}


def test_weights_are_not_rounded_to_the_type_that_the_configuration_claims(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "LARGE", 0)
    source = save_model("llama", module := tiny_model("llama"), tmp_path / "hf")
    config = tmp_path / "hf" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": "bfloat16"}))
    folder = export_model(source, tmp_path / "m", runtime="torch")
    np.testing.assert_allclose(traced(folder), expected_trace("llama", module), atol=1e-5)


@pytest.mark.parametrize("name, padding", [("Branching", "plain"), ("ByLength", "none")])
def test_a_module_that_branches_on_the_length_is_not_padded(name, padding, tmp_path):
    folder = export_model(f"factories:{name}", tmp_path / "m", runtime="torch", **LETTERS)
    assert load_model(folder).recipe.padding == padding


def test_an_activation_function_that_a_layer_leaves_out_is_named(capsys):
    model = list_layers("factories:Gated", runtime="torch", **LETTERS)
    notes = " ".join(capsys.readouterr().err.split())
    assert "conv is read before its gelu" in notes
    assert "pooled is read before its relu after pooling" in notes
    assert "plain is read" not in notes
    assert model.recipe.readings["plain"].relu


def test_a_factory_is_still_trusted_in_the_private_home_of_a_local_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "real"))
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    trust.trust("net.py:build")
    for name, value in one_machine_settings(tmp_path).items():
        monkeypatch.setenv(name, value)
    assert trust.is_trusted("net.py:build")
    assert os.environ["XDG_CACHE_HOME"] == str(tmp_path / "real" / ".cache")
