"""One graph in ONNX Runtime."""

import re
from importlib.metadata import distributions
from typing import Any

import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as _state

from ..common import UserError

Arrays = dict[str, NDArray[Any]]  # by name, each with the batch as its first axis

RUNTIME_ERRORS = (
    _state.EPFail,
    _state.Fail,
    _state.InvalidArgument,
    _state.InvalidGraph,
    _state.InvalidProtobuf,
    _state.NotImplemented,
    _state.RuntimeException,
)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Both packages install the same files, so the GPU's must be written last.
GET_CUDA = 'pip install ".[gpu]" && pip install --force-reinstall --no-deps onnxruntime-gpu'
# What ONNX Runtime's allocator, C++, CUDA, cuDNN and cuBLAS say. Triton passes their words on.
OUT_OF_MEMORY = re.compile(
    "failed to allocate memory|is smaller than requested bytes|bad_alloc|out of memory"
    "|ALLOC(ATION)?_FAILED",
    re.IGNORECASE,
)


class Session:
    """Runs a graph on one core for each call. Several threads may call it at once."""

    def __init__(
        self, graph: bytes, optimise: bool = True, device: str = "cpu", tensor_cores: bool = False
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every batch shape
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._device = device
        if device == "cpu":
            self._session = onnxruntime.InferenceSession(graph, options, [CPU])
        else:
            self._session = _cuda_session(graph, options, tensor_cores)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Arrays) -> Arrays:
        if self._device == "cpu":
            return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
        return self.run_bound(inputs)

    def run_bound(self, inputs: Arrays) -> Arrays:
        """With I/O binding: the outputs stay on the device until all of them are ready."""
        binding = self._session.io_binding()
        for name, value in inputs.items():
            binding.bind_cpu_input(name, value)
        for name in self._outputs:
            binding.bind_output(name, self._device)
        self._session.run_with_iobinding(binding)
        return dict(zip(self._outputs, binding.copy_outputs_to_cpu(), strict=True))


def is_out_of_memory(error: Exception) -> bool:
    """ONNX Runtime has no class for this error, so it is known by its message."""
    return isinstance(error, MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


def require_cuda() -> None:
    """Refuse an ONNX Runtime that was built without CUDA."""
    if CUDA not in onnxruntime.get_available_providers():
        if "onnxruntime-gpu" in {each.name.replace("_", "-") for each in distributions()}:
            cause = "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other"
        else:
            cause = "this ONNX Runtime is built for the CPU only"
        raise UserError(
            f"--device cuda cannot work: {cause}. In the unitgloss checkout, run: {GET_CUDA}"
        )


def _cuda_session(
    graph: bytes, options: onnxruntime.SessionOptions, tensor_cores: bool
) -> onnxruntime.InferenceSession:
    settings = {
        "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm for each shape
        # TF32 keeps 10 bits of the mantissa, too few for results that agree to 1e-4. But without
        # it, convolutions use no Tensor Cores even in float16.
        "use_tf32": str(int(tensor_cores)),
    }
    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(graph, options, [(CUDA, settings), CPU])
    if CUDA not in session.get_providers():  # it has logged its failure, and would use the CPU
        raise UserError(
            "--device cuda cannot work: ONNX Runtime found no GPU, driver, CUDA or cuDNN that it "
            "can use. Its message above says which. Check that nvidia-smi lists a GPU."
        )
    session.disable_fallback()
    return session
