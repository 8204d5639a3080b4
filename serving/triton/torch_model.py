"""Copied to model.py, this serves a model of the PyTorch runtime on Triton's python backend.

That backend may need numpy<2, and lacks unitgloss. So the model runs in `torch_worker`, a process
of the Python that has unitgloss, and this only passes tensors on.
"""

import json
import os
import subprocess
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        python, environment = settings["python"], dict(os.environ)
        if Path(python).exists():
            environment["PYTHONPATH"] = settings["python_path"]
        else:  # the repository was written elsewhere
            python = "python3"
        device = "cuda" if arguments["model_instance_kind"] == "GPU" else "cpu"
        if device == "cuda":
            index, visible = arguments["model_instance_device_id"], "CUDA_VISIBLE_DEVICES"
            listed = environment.get(visible)
            environment[visible] = listed.split(",")[int(index)] if listed else index
        self._pipe, other = Pipe()
        worker = [python, "-P", "-m", "unitgloss.serving.triton.torch_worker"]
        with other:
            self._worker = subprocess.Popen(
                [*worker, arguments["model_repository"], device, str(other.fileno())],
                env=environment,
                pass_fds=[other.fileno()],
            )
        if isinstance(failure := self._ask(None), str):
            raise triton.TritonModelException(failure)

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(request) for request in requests]

    def finalize(self) -> None:
        self._pipe.close()
        self._worker.wait()

    def _answer(self, request: Any) -> Any:
        arrays = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        inputs = {name: (x.tobytes(), x.dtype.str, x.shape) for name, x in arrays.items()}
        answer = self._ask((list(request.requested_output_names()), inputs))
        if isinstance(answer, str):
            return triton.InferenceResponse([], error=triton.TritonError(answer))
        return triton.InferenceResponse(
            [
                triton.Tensor(name, np.frombuffer(data, np.float32).reshape(shape))
                for name, (data, shape) in answer.items()
            ]
        )

    def _ask(self, message: object) -> Any:
        """The worker's answer, which is a string if it failed."""
        try:
            self._pipe.send(message)
            return self._pipe.recv()
        except (EOFError, OSError):
            return "The model's process has ended. Does its Python have unitgloss and PyTorch?"
