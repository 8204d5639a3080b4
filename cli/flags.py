"""The commands' flags, in groups. One that is not given is left to the function's default."""

import argparse
from collections.abc import Callable

AddArgument = Callable[..., argparse.Action]


def output(add: AddArgument) -> None:
    add("--csv", action="store_true", help="print CSV that is safe to open in a spreadsheet")
    add("--raw", action="store_true", help="with --csv, for programs: text exactly as stored")
    add("--json", action="store_true", help="print a JSON array of objects")


def finished_run(add: AddArgument, nargs: str | None = None) -> None:
    """For a command that adds to a run, with its model."""
    add("file", metavar="FILE", nargs=nargs, help="a run database that `explain` has finished")
    add("--model", metavar="MODEL", help="the run's model, if it has moved")
    add("--ray", metavar="ADDRESS", help="run on Ray: auto, local or a head's HOST:PORT")
    backend(add)


def study(add: AddArgument) -> None:
    finished_run(add, nargs="?")
    add("names", metavar="NAME", nargs="*", help="a study (default, with --out: all that can run)")
    add("--out", metavar="DIR", help="write NAME.csv here for each study")
    add("--vectors", metavar="FILE", help="word vectors: GloVe, fastText or ConceptNet Numberbatch")
    add(
        "--sample",
        metavar="N",
        type=int,
        help="texts to occlude a concept in, for DEL (default: 100)",
    )
    add("--sample-units", metavar="N", type=int, help="of a layer, for occlusion (default: all)")
    output(add)


def corpus(add: AddArgument, name: str = "corpus") -> None:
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
        choices=["text", "csv", "tsv", "jsonl", "parquet"],
        help="of the corpus (default: by each file's name, else its content)",
    )
    add("--limit", metavar="N", type=int, help="take only the first N distinct texts")


def job(add: AddArgument) -> None:
    add(
        "model",
        metavar="MODEL",
        help="a model directory, or a name in ./model_repository or bundled",
    )
    corpus(add)
    add("--id-column", metavar="C", help="the column to store as texts.key")
    add("--split-column", metavar="C", help="the column to store as texts.split")
    add("--splits", metavar="NAME,...", help="or the split of each CORPUS, such as train,test")
    add("--preprocess", metavar="MODULE:FUNCTION", help="your own cleaning, from text to text")
    add("--targets", metavar="FILE", help="for a translator: the translation of each line")
    add("--db", metavar="FILE", required=True, help="the run database; an unfinished one resumes")
    add("--layers", metavar="NAME,...", help='or "all" (default: those that the model names)')
    add("--top-k", metavar="K", type=int, help="top texts per unit (default: 10)")
    add("--top-m", metavar="M", type=int, help="explain: concepts per unit (default: 3)")
    add(
        "--score",
        choices=["doa", "grounded"],
        help="explain: choose concepts by DoA (default), or also by how they predict real text",
    )
    add("--repeats", metavar="N", type=int, help="explain: copies of a candidate (default: to fit)")
    add("--parser", help="explain: builtin (default), ngram or benepar:NAME_OR_PATH")
    add(
        "--morphemes",
        choices=["builtin", "corpus"],
        help="explain: the bundled English Morfessor model (default), or one trained on the corpus",
    )
    add("--seed", type=int, help="explain: for random samples of the texts (default: 0)")
    add("--overwrite", action="store_true", help="start afresh, replacing the run in FILE")
    add("--ray", metavar="ADDRESS", help="run on Ray: auto, local or a head's HOST:PORT")
    add("--shards", metavar="DIR", help="workers write activations here, as Parquet files")
    backend(add)


def validate(add: AddArgument) -> None:
    add("--checks", metavar="NAME,...", help="of insertion, ablation, twin (default: all); or none")
    add("--texts", metavar="N", type=int, help="to insert in, and to ablate on (default: 10)")
    corpus(add, "--corpus")
    add("--preprocess", metavar="MODULE:FUNCTION", help="for --corpus, as in the run's own job")
    add("--overwrite", action="store_true", help="replace the twin's or the second corpus's run")
    finished_run(add)


def diagnosis(add: AddArgument, data: str, nargs: str = "+") -> None:
    """What all the diagnostics take. `data` is the help for DATA."""
    add("model", metavar="MODEL", help="a model directory, or its name")
    add("data", metavar="DATA", nargs=nargs, help=data)
    add("--db", metavar="FILE", required=True, help="a new file, or any run of this model")
    add("--name", help="of these results within FILE (default: the name of DATA)")
    add("--overwrite", action="store_true", help="start these results afresh; others are kept")
    add("--ray", metavar="ADDRESS", help="run on Ray: auto, local or a head's HOST:PORT")
    backend(add)


def backend(add: AddArgument) -> None:
    add("--device", choices=["cpu", "cuda"], help="of ONNX Runtime, here or on Ray (default: cpu)")
    add("--fp16", action="store_true", help="with --device cuda: half precision; prints its error")
    add("--triton", metavar="HOST:PORT", action="append", help="a server's gRPC port; repeatable")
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


def reproduce(add: AddArgument) -> None:
    add("data", metavar="DATA", help="a folder laid out as docs/findings.md describes")
    add("--out", metavar="DIR", required=True, help="models, runs and CSV files; it resumes")
    add("--sets", metavar="NAME", nargs="+", help="such as ag_news or europarl (default: all)")
    add("--vectors", metavar="FILE", help="word vectors, for the studies that need them")
    add("--causes", action="store_true", help="also try less data, and the authors' own settings")
    add("--epochs", metavar="N", type=int, help="of training (default: each set's own)")
    add("--limit", metavar="N", type=int, help="take only the first N distinct texts of each")
    add("--parser", help="builtin (default), ngram or benepar:NAME_OR_PATH")


def serve(add: AddArgument) -> None:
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


def vdcnn(add: AddArgument) -> None:
    corpus(add)
    add("--out", metavar="DIR", required=True, help="the checkpoint; unfinished training resumes")
    add("--depth", type=int, choices=[9, 17, 29], help="convolution layers (default: 9)")
    add("--head", choices=["pooled", "paper"], help="one dense layer (default), or the paper's")
    add("--shortcuts", action="store_true", help="add a residual connection around each block")
    add("--alphabet", metavar="CHARS", help="in lower case (default: printable ASCII)")
    add("--epochs", metavar="N", type=int, help="at most (default: 10)")
    add("--patience", metavar="N", type=int, help="stop after N epochs with no gain (default: 5)")
    add("--batch-size", metavar="N", type=int, help="(default: 64)")
    add("--learning-rate", metavar="R", type=float, help="AdamW's, at its peak (default: 0.003)")
    add("--crop", metavar="N", type=int, help="train on each text's first N characters")
    add("--validation", metavar="SHARE", type=float, help="of texts held out (default: 0.05)")
    add("--test", metavar="FILE", help="a corpus on which to score the final model")
    add("--class-names", metavar="FILE", help="a name a line, in the order of the sorted labels")
    add("--seed", type=int, help="(default: 0)")
    add("--device", help="a PyTorch device, such as cuda (default: cpu)")


def bytenet(add: AddArgument) -> None:
    add("source", metavar="SOURCE", help="a sentence a line")
    add("target", metavar="TARGET", help="on each line, the translation of that line of SOURCE")
    add("--out", metavar="DIR", required=True, help="where to write; unfinished training resumes")
    add("--preset", choices=["tiny", "small", "paper"], help="the model's size (default: small)")
    add("--epochs", metavar="N", type=int, help="at most; 0 leaves it untrained (default: 5)")
    add("--patience", metavar="N", type=int, help="stop after N epochs with no gain (default: 5)")
    add("--batch-size", metavar="N", type=int, help="(default: 16)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.005)")
    add("--validation", metavar="SHARE", type=float, help="of pairs held out (default: 0.02)")
    add("--limit", metavar="N", type=int, help="take only the first N distinct pairs")
    add("--seed", type=int, help="(default: 0)")
    add("--device", help="a PyTorch device, such as cuda (default: cpu)")


def export(add: AddArgument) -> None:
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
    add("--start", metavar="TEXT", help="what a recurrent language model reads before every text")
    add("--overwrite", action="store_true", help="replace the model in DIR")
