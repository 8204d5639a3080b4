"""Copied to model.py, this serves model.onnx on a Triton that has only the python backend.

It runs in Triton's own environment, where unitgloss is not installed.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(settings["intra_op_thread_count"])
        options.enable_mem_pattern = settings["enable_mem_pattern"] != "0"
        graph = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [tensor["name"] for tensor in config["input"]]
        self._outputs = [tensor["name"] for tensor in config["output"]]

    def execute(self, requests: list[Any]) -> list[Any]:
        """Triton's batcher hands over requests of one shape. They run as one batch."""
        inputs = {
            name: [triton.get_input_tensor_by_name(each, name).as_numpy() for each in requests]
            for name in self._inputs
        }
        merged = {name: np.concatenate(parts) for name, parts in inputs.items()}
        edges = np.cumsum([len(part) for part in inputs[self._inputs[0]]])[:-1]
        results = zip(self._outputs, self._session.run(self._outputs, merged), strict=True)
        outputs = {name: np.split(value, edges) for name, value in results}
        return [
            triton.InferenceResponse(
                [
                    triton.Tensor(name, outputs[name][index])
                    for name in each.requested_output_names()
                ]
            )
            for index, each in enumerate(requests)
        ]
