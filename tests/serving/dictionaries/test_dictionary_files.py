"""Reading dictionaries, against what SAELens and sparsify compute from the same files."""

import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from dictionaries import FILES, changed_copy
from unitgloss.common import UserError
from unitgloss.serving.dictionaries import encoder
from unitgloss.serving.dictionaries.files import find_weights, name_and_source
from unitgloss.serving.dictionaries.formats import read_dictionary
from unitgloss.serving.dictionaries.sae_lens import ARCHITECTURES

EXPECTED = dict(np.load(FILES / "expected.npz"))
CASES = [key.removesuffix(":features") for key in EXPECTED if key.endswith(":features")]


def read(path):
    return read_dictionary(find_weights(str(path)))


@pytest.mark.parametrize("tile", [20, 140, 10**6])
@pytest.mark.parametrize("case", CASES)
def test_features_and_output_are_those_of_the_library(case, tile, monkeypatch):
    monkeypatch.setattr(encoder, "VALUES_IN_A_TILE", tile)
    dictionary, inputs, wanted = (
        read(FILES / case),
        EXPECTED["inputs"],
        EXPECTED[f"{case}:features"],
    )
    assert 0.05 < (wanted > 0).mean() < 0.7
    for features in (np.arange(24), np.array([3, 17])):
        found = dictionary.encoder.values(inputs, features)
        np.testing.assert_allclose(found, wanted[:, features], rtol=0, atol=1e-4)
    output, firings = dictionary.reconstruct(inputs)
    np.testing.assert_allclose(output, EXPECTED[f"{case}:output"], rtol=1e-5, atol=1e-4)
    assert firings == pytest.approx((wanted > 0).sum(axis=1).mean())


def test_every_architecture_that_is_accepted_has_a_file():
    formats = {read(FILES / case).format for case in CASES}
    assert formats >= {f"SAELens {name}" for name in ARCHITECTURES}


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 300))
def test_top_k_by_tiles_is_that_of_a_full_sort(seed, k, tile):
    """Small whole numbers tie often, and biases that rise make early tiles a poor guide."""
    rng = np.random.default_rng(seed)
    x, weights = (np.float32(rng.integers(-3, 4, (rows, 3))) for rows in (5, 200))
    bias = np.float32(np.arange(200) // 8 * (seed % 3 - 1))
    inputs = (x @ weights.T + bias).clip(0)
    np.put_along_axis(inputs, np.argsort(-inputs, axis=1, kind="stable")[:, k:], 0, axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "VALUES_IN_A_TILE", tile)
        found = encoder.Encoder(weights=weights, bias=bias, k=k).firings(x, np.arange(200))
    np.testing.assert_array_equal(found.toarray(), inputs)
    assert found.nnz == np.count_nonzero(inputs)


@pytest.mark.parametrize("suffix", [".npy", ".safetensors"])
@pytest.mark.parametrize("shape", [(3, 8), (8,)])
def test_directions_give_signed_products(suffix, shape, tmp_path):
    matrix, file = np.random.default_rng(0).normal(size=shape), tmp_path / f"probes{suffix}"
    np.save(file, matrix) if suffix == ".npy" else save_file({"any name": matrix}, file)
    dictionary, inputs, matrix = read(file), EXPECTED["inputs"], np.atleast_2d(matrix)
    found = dictionary.encoder.values(inputs, np.arange(len(matrix)))
    np.testing.assert_allclose(found, inputs @ matrix.T, atol=1e-4)
    centred = inputs - inputs.mean(axis=0)
    spanned = np.linalg.lstsq(matrix.T, centred.T)[0].T @ matrix
    np.testing.assert_allclose(
        inputs - dictionary.reconstruct(inputs)[0], centred - spanned, atol=1e-4
    )


ONES = np.ones(24, np.float32)
REFUSED = [
    ("sae_lens/topk", {"architecture": "temporal"}, 'architecture to "temporal"'),
    ("sae_lens/topk", {"architecture": "batchtopk"}, 'architecture to "batchtopk"'),
    ("sae_lens/topk", {"normalize_activations": "covariance_whitening"}, "covariance_whitening"),
    ("sae_lens/topk", {"whiten_inputs": True}, "whiten_inputs to true"),
    ("sae_lens/topk", {"metadata": {"hook_head_index": 0}}, "hook_head_index to 0"),
    ("sae_lens/topk", {"metadata": {"hook_name": 3}}, "hook_name cannot be 3"),
    ("sae_lens/topk", {"k": 25}, "k must be from 1 to 24"),
    ("sae_lens/topk", {"apply_b_dec_to_input": "false"}, 'cannot be "false"'),
    ("sae_lens/topk", {"tensors": {"threshold": ONES}}, "has threshold, which"),
    ("sae_lens/topk", {"tensors": {"b_enc": None}}, "has no b_enc"),
    ("sae_lens/topk", {"tensors": {"b_enc": ONES[:5]}}, r"b_enc is \[5\], and not \[24\]"),
    ("sae_lens/topk", {"tensors": {"b_enc": ONES * np.nan}}, "b_enc has NaN"),
    ("sae_lens/before_version_6", {"activation_fn_str": "tanh-relu"}, "tanh-relu"),
    ("sae_lens/before_version_6", {"normalize_activations": True}, "expected_average_only_in"),
    ("sae_lens/before_version_6", {"tensors": {"scaling_factor": ONES * 2}}, "scaling_factor"),
    ("sparsify/topk/h.1", {"signed": True}, "signed to true"),
    ("sparsify/topk/h.1", {"activation": "batchtopk"}, 'activation to "batchtopk"'),
    ("sparsify/groupmax/h.1", {"k": 5}, "k that divides 24"),
]


@pytest.mark.parametrize(("name", "changes", "message"), REFUSED)
def test_what_is_not_implemented_is_refused_by_name(name, changes, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(changed_copy(name, tmp_path, **changes))


@pytest.mark.parametrize("file", ["cfg.json", "sae_weights.safetensors"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_is_cut_short_is_named(file, share, tmp_path):
    path = changed_copy("sae_lens/topk", tmp_path) / file
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=file):
        read(path.parent)


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    marker = Marker(tmp_path / "unpickled")
    np.save(tmp_path / "objects.npy", np.array([marker]))
    np.savez(tmp_path / "params.npz", W_enc=np.array([marker]))
    for name in ("pickle.npy", "ae.pt"):
        (tmp_path / name).write_bytes(pickle.dumps(marker))
    for name in ("objects.npy", "params.npz", "pickle.npy", "ae.pt"):
        with pytest.raises(UserError, match=r"not plain numbers|Pickles"):
            read(tmp_path / name)
    assert not marker.path.exists()


def test_a_folder_stands_for_the_one_dictionary_in_it(tmp_path):
    assert find_weights(str(FILES / "sparsify/topk")).parent.name == "h.1"
    with pytest.raises(UserError, match=r"holds 5 dictionaries.*groupmax/h\.1"):
        read(FILES / "sparsify")
    with pytest.raises(UserError, match="holds no"):
        read(tmp_path)
    with pytest.raises(UserError, match="For the hub"):
        read("owner/name")


def test_a_name_is_split_from_a_path_unless_that_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k=32").mkdir()
    assert name_and_source("k=32") == ("dictionary", "k=32")
    assert name_and_source("sae=k=32") == ("sae", "k=32")
    assert name_and_source("runs/k=8") == ("dictionary", "runs/k=8")


def test_a_hub_name_is_read_from_the_hubs_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository, commit = tmp_path / "models--owner--saes", "a" * 40
    shutil.copytree(FILES / "sparsify/topk", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    for source in ("hf:owner/saes/h.1", "hf:owner/saes/h.1/sae.safetensors"):
        assert read(source).reads.name == "h.1"
    for source in ("hf:owner/saes", "hf:owner/saes/h.2", "hf:owner/other/h.1", "hf:owner"):
        with pytest.raises(UserError, match=source):
            read(source)
