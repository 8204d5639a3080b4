"""What Triton's onnxruntime backend checks as it loads a model. Its python backend does not."""

import onnxruntime
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig

from unitgloss.serving import serve

TYPES = {"tensor(float)": "TYPE_FP32", "tensor(int64)": "TYPE_INT64"}


def config_of(folder):
    return text_format.Parse((folder / "config.pbtxt").read_text(), ModelConfig())


def assert_config_fits_graph(folder):
    """Against the shapes that ONNX Runtime infers, which may say more than the file declares."""
    config = config_of(folder)
    session = onnxruntime.InferenceSession(folder / "1" / "model.onnx")
    assert config.backend == "onnxruntime"
    assert config.max_batch_size > 0
    configured = [
        (
            each.name,
            DataType.Name(each.data_type),
            [-1, *(each.reshape.shape if each.HasField("reshape") else each.dims)],
        )
        for each in (*config.input, *config.output)
    ]
    loaded = [
        (each.name, TYPES[each.type], [n if isinstance(n, int) else -1 for n in each.shape])
        for each in (*session.get_inputs(), *session.get_outputs())
    ]
    assert configured == loaded, folder.name


def checked_repository(model, out, device="cpu"):
    """The names of the graphs that `serve --out` writes. All their configurations fit."""
    assert_config_fits_graph(model)
    serve(model, out=out, device=device)
    folders = [path.parent for path in out.glob("*/config.pbtxt")]
    for folder in folders:
        assert_config_fits_graph(folder)
    return {folder.name.removeprefix(model.name) for folder in folders}
