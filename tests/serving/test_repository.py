"""The repositories that `unitgloss serve` writes."""

import re
import shutil

import onnx
import pytest
from tritonclient.grpc.model_config_pb2 import ModelInstanceGroup

from architectures import save_model, tiny_model
from support import ROOT
from triton_configs import checked_repository, config_of
from unitgloss.export import export_model
from unitgloss.serving.model import BUNDLED, load_model
from unitgloss.serving.triton import repository
from unitgloss.serving.triton.config import triton_config
from unitgloss.serving.triton.repository import Target, write_repository

RELEASED = ROOT / "tests" / "released" / "version1"


def names_in(out):
    return sorted(path.parent.name for path in out.glob("*/config.pbtxt"))


@pytest.mark.parametrize(
    ("device", "kind", "graphs"),
    [
        ("cpu", ModelInstanceGroup.KIND_AUTO, {".first1", ".first1.narrow", ".first2.narrow"}),
        ("cuda", ModelInstanceGroup.KIND_GPU, {".first1.packed", ".first2.packed"}),
    ],
)
def test_each_device_gets_its_own_graphs(device, kind, graphs, wide, tmp_path):
    assert checked_repository(wide, tmp_path, device) == {"", ".positions", ".first2", *graphs}
    for folder in tmp_path.glob("wide*"):
        onnx.checker.check_model(folder / "1" / "model.onnx")
        config = config_of(folder)
        assert config.HasField("dynamic_batching")
        assert [group.kind for group in config.instance_group] == [kind]
    nodes = onnx.load(tmp_path / "wide.first2/1/model.onnx").graph.node
    assert any("planar" in node.output[0] for node in nodes) == (device == "cpu")


@pytest.mark.parametrize(
    ("name", "graphs"), [("classifier", {".ablating"}), ("language", {".steps", ".from0"})]
)
def test_configurations_fit_the_graphs_of_released_models(name, graphs, tmp_path, capsys):
    assert checked_repository(RELEASED / name, tmp_path) > graphs
    assert "left out" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_transformers_configurations_fit_and_it_gets_no_narrow_graphs(tmp_path):
    source = save_model("gpt2", tiny_model("gpt2"), tmp_path / "source")
    graphs = checked_repository(export_model(source, tmp_path / "model"), tmp_path / "out")
    scores = {".word_logits", ".word_log_probabilities"}
    assert {name for name in graphs if not re.fullmatch(r"\.first\d", name)} == {
        "",
        ".ablating",
        ".positions",
        *scores,
    }


def test_the_bundled_configuration_is_what_export_writes():
    model = load_model("vdcnn_dbpedia")
    stored = (BUNDLED / "vdcnn_dbpedia" / "config.pbtxt").read_text()
    assert stored == triton_config(model.stored_graph(), model.hash)


def test_only_the_chosen_graphs_are_written_and_other_folders_are_kept(wide, tmp_path, cli):
    users_own = shutil.copytree(wide, tmp_path / "mine")
    assert cli("serve", wide, "--out", tmp_path)[0] == 0
    status, out, _ = cli("serve", wide, "--out", tmp_path, "--graphs", "positions,ablation")
    assert status == 0
    assert "the 2 graphs takes about 0.0 GB" in out
    assert names_in(tmp_path) == ["mine", "wide", "wide.positions"]
    assert load_model(users_own).hash == load_model(wide).hash
    assert cli("serve", wide, "--out", wide.parent)[0] == 2
    status, _, error = cli("serve", wide, "--out", tmp_path, "--graphs", "all of them")
    assert status == 2
    assert "positions" in error


def test_a_large_graph_is_loaded_once_and_gets_every_core(wide, tmp_path, monkeypatch):
    def written():
        memory = write_repository([load_model(wide)], tmp_path, Target("cpu", 8), ()).memory
        config = config_of(tmp_path / "wide")
        threads = config.parameters["intra_op_thread_count"].string_value
        return memory / size, config.instance_group[0].count, int(threads)

    size = (wide / "1" / "model.onnx").stat().st_size
    assert written() == (4, 4, 2)
    monkeypatch.setattr(repository, "MOST_COPIED_BYTES", size)
    assert written() == (1, 1, 8)


def test_broken_models_are_left_out_with_a_warning(wide, tmp_path, cli):
    for name in ("cut", "good", "unknown_operator"):
        shutil.copytree(wide, tmp_path / "models" / name)
    (tmp_path / "models/cut/1/model.onnx").write_bytes(b"half a file")
    graph = onnx.load(wide / "1/model.onnx")
    graph.graph.node[-1].op_type = "Unheard"
    onnx.save(graph, tmp_path / "models/unknown_operator/1/model.onnx")
    command = "serve", tmp_path / "models", "--graphs=positions", "--out", tmp_path / "out"
    status, _, error = cli(*command)
    assert (status, re.findall(r"(\w+) is left out", error)) == (0, ["cut", "unknown_operator"])
    assert names_in(tmp_path / "out") == ["good", "good.positions"]
    shutil.rmtree(tmp_path / "models" / "good")
    status, _, error = cli(*command)
    assert status == 2
    assert "No model can be served" in error
    assert names_in(tmp_path / "out") == ["good", "good.positions"]
