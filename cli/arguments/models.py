"""The commands that take a model and no run."""

from . import shared
from .command import Add, command


@command(
    "export",
    "commands.exporting:export",
    "make a model directory from PyTorch, Hugging Face or ONNX",
    "mine.cnn:TextCNN --weights cnn.pt --tokenizer words.txt --out models/cnn",
)
def export(add: Add) -> None:
    add(
        "source",
        metavar="SOURCE",
        help="package.module:factory, hf:NAME_OR_FOLDER, an ONNX file, or a folder from `train`",
    )
    add("--out", metavar="DIR", help="the model directory")
    add("--weights", metavar="FILE", help="for a factory: a state_dict, or safetensors")
    add("--tokenizer", metavar="PATH", help="a tokenizer.json or its folder, or a word list")
    add("--alphabet", metavar="CHARS", help="ids 0 and 1 pad and are unknown; these follow")
    add("--bytes", metavar="ID", type=int, help="the model reads UTF-8, and byte 0 has this id")
    add("--lowercase", action="store_true", help="the model reads lower case")
    add("--max-length", metavar="N", type=int, help="in tokens (default: the model's, else 1014)")
    add("--layers", metavar="PATTERN,...", help="the layers to analyse, such as 'blocks.?'")
    add("--list-layers", action="store_true", help="only print the choices for --layers")
    add("--class-names", metavar="FILE", help="a name a line, in the order of the logits")
    add("--runtime", choices=("onnx", "torch"), help="by default onnx, if it can hold the model")
    add("--start", metavar="TEXT", help="what a recurrent language model reads before every text")
    add("--overwrite", action="store_true", help="replace the model in DIR")


@command(
    "trace",
    "commands.trace:trace",
    "print a unit's activation at each position of a text",
    'vdcnn_dbpedia "A river in Wales." --layer block2 --unit 24',
)
def trace(add: Add) -> None:
    shared.model(add)
    add("text", metavar="TEXT")
    add("--layer", metavar="L", required=True)
    add("--unit", metavar="U", type=int, required=True, help="counted from 0")
    shared.preprocess(add)
    shared.output(add)
    shared.backend(add)


@command(
    "serve",
    "commands.serving:serve",
    "serve models and their derived graphs on Triton",
    "model_repository --grpc-port 8001",
)
def serve(add: Add) -> None:
    add(
        "repository",
        metavar="REPOSITORY",
        nargs="?",
        default=None,
        help="a folder of models, or one model (default: ./model_repository, else the bundled)",
    )
    add("--host", help="the address to listen on (default: 127.0.0.1)")
    add("--grpc-port", metavar="N", type=int, help="(default: 8001)")
    add("--http-port", metavar="N", type=int, help="(default: 8000)")
    add("--metrics-port", metavar="N", type=int, help="(default: 8002)")
    add("--device", choices=["cpu", "cuda"], help="what to tune the graphs for (default: cpu)")
    add("--out", metavar="DIR", help="only write the repository, for a container to serve")


@command(
    "doctor",
    "doctor:doctor",
    "say which extras, devices and servers work here",
    "--triton 127.0.0.1:8001",
)
def doctor(add: Add) -> None:
    add("--model", metavar="MODEL", help="the model to try them with (default: vdcnn_dbpedia)")
    add("--ray", metavar="ADDRESS", help="also try Ray: auto, local or a head's HOST:PORT")
    shared.backend(add)
