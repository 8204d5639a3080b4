"""The flags that several commands take."""

from .command import Add

FORMATS = ["text", "csv", "tsv", "jsonl", "parquet"]


def model(add: Add) -> None:
    add("model", metavar="MODEL", help="a model directory, or a name in model_repository/")


def moved_model(add: Add) -> None:
    add("--model", metavar="MODEL", help="the run's model, if it has moved")


def corpus(add: Add, name: str = "corpus") -> None:
    add(name, metavar="CORPUS", nargs="+", help="files, folders, or - for standard input")
    add(
        "--text-column",
        metavar="C",
        action="append",
        help="a name, or a number from 1; repeat it to join columns (default: recognised)",
    )
    add("--label-column", metavar="C", help="a name, or a number from 1 (default: recognised)")
    add(
        "--format",
        choices=FORMATS,
        help="of the corpus (default: by each file's name, else its content)",
    )
    add("--limit", metavar="N", type=int, help="take only the first N distinct texts")


def preprocess(add: Add, help: str = "your own cleaning, from text to text") -> None:
    add("--preprocess", metavar="MODULE:FUNCTION", help=help)


def output(add: Add) -> None:
    add("--csv", action="store_true", help="print CSV that is safe to open in a spreadsheet")
    add("--raw", action="store_true", help="with --csv, for programs: text exactly as stored")
    add("--json", action="store_true", help="print a JSON array of objects")


def ray(add: Add) -> None:
    add("--ray", metavar="ADDRESS", help="run on Ray: auto, local or a head's HOST:PORT")


def backend(add: Add) -> None:
    add("--device", choices=["cpu", "cuda"], help="of ONNX Runtime, here or on Ray (default: cpu)")
    add("--fp16", action="store_true", help="with --device cuda: half precision; prints its error")
    add("--triton", metavar="HOST:PORT,...", action="append", help="the gRPC port of each server")
    add("--triton-model", metavar="NAME", help="the model's name there (default: its folder's)")
    add("--triton-version", metavar="N", type=int, help="its version there (default: the latest)")
    add("--triton-tls", action="store_true", help="connect with TLS")
    add("--triton-ca", metavar="FILE", help="connect with TLS, trusting these PEM certificates")
    add(
        "--triton-authorization",
        metavar="VALUE",
        help="the authorization header (default: $UNITGLOSS_TRITON_AUTHORIZATION)",
    )
    add("--triton-requests", metavar="N", type=int, help="in flight, to each server (default: 8)")
    add(
        "--triton-timeout",
        metavar="SECONDS",
        type=int,
        help="for one request, and for servers that are all down to return (default: 120)",
    )
