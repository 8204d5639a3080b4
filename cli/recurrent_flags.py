"""The flags of the commands that train and decompose recurrent networks."""

from . import flags
from .flags import AddArgument

CELLS = ["srn", "gru", "lstm"]


def lm(add: AddArgument) -> None:
    flags.corpus(add)
    add("--out", metavar="DIR", required=True, help="the checkpoint; unfinished training resumes")
    add("--cell", choices=CELLS, help="(default: lstm)")
    add("--layers", metavar="N", type=int, help="(default: 2)")
    add("--units", metavar="N", type=int, help="of each layer, and of the embedding (default: 200)")
    add("--words", metavar="N", type=int, help="know the N most frequent words (default: 10000)")
    add(
        "--keep-words",
        metavar="PATH",
        nargs="+",
        help="also know the corpus's words that occur in these files, such as test suites",
    )
    add("--dropout", metavar="SHARE", type=float, help="(default: 0)")
    add("--epochs", metavar="N", type=int, help="at most (default: 2)")
    add("--patience", metavar="N", type=int, help="stop after N epochs with no gain (default: 5)")
    add("--batch-size", metavar="N", type=int, help="in passages of about 64 words (default: 32)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.005)")
    add("--validation", metavar="SHARE", type=float, help="of sentences held out (default: 0.005)")
    add("--seed", type=int, help="(default: 0)")
    add("--device", help="a PyTorch device, such as cuda (default: cpu)")


def calculator(add: AddArgument) -> None:
    add("--out", metavar="DIR", required=True, help="the checkpoint; unfinished training resumes")
    add("--cell", choices=CELLS, help="(default: gru)")
    _calculator_training(add)
    add("--seed", type=int, help="(default: 0)")


def _calculator_training(add: AddArgument) -> None:
    add("--units", metavar="N", type=int, help="(default: 15)")
    add("--examples", metavar="N", type=int, help="of each of L1, L2, L4, L5, L7 (default: 3000)")
    add("--epochs", metavar="N", type=int, help="each is ten passes over them (default: 20)")
    add("--batch-size", metavar="N", type=int, help="(default: 100)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.01)")


def decompose(add: AddArgument) -> None:
    flags.diagnosis(add, "files of texts, as for `explain`", nargs="*")
    add("--text", action="append", help="a sentence, in place of DATA; repeatable")
    add(
        "--agreement",
        action="store_true",
        help="DATA is pairs, as for `score`; split the right verb's lead over the wrong one",
    )
    add("--focus", metavar="PHRASE", action="append", help="also take it as a whole; repeatable")
    add("--text-column", metavar="C", action="append", help="a name, or a number from 1")
    add("--format", choices=["text", "csv", "tsv", "jsonl", "parquet"], help="of DATA")
    add("--limit", metavar="N", type=int, help="the first N texts, or N pairs of each condition")


def arithmetic(add: AddArgument) -> None:
    add("--out", metavar="DIR", required=True, help="checkpoints, models and a run; it resumes")
    add("--cells", choices=CELLS, nargs="+", help="the first is probed (default: gru lstm srn)")
    add(
        "--seeds",
        metavar="N",
        type=int,
        nargs="+",
        help="networks of a cell, or of each (default: 5)",
    )
    _calculator_training(add)
