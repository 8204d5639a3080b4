"""The commands that train a model, and the one that runs a translator."""

from . import shared
from .command import Add, command

CELLS = ["srn", "gru", "lstm"]


@command(
    "train vdcnn",
    "commands.training:vdcnn",
    "train a classifier on labelled texts",
    "train.csv --test test.csv --out checkpoints/mine",
)
def vdcnn(add: Add) -> None:
    shared.corpus(add)
    _checkpoint(add)
    add("--depth", type=int, choices=[9, 17, 29], help="convolution layers (default: 9)")
    add("--head", choices=["pooled", "paper"], help="one dense layer (default), or the paper's")
    add("--shortcuts", action="store_true", help="add a residual connection around each block")
    add("--alphabet", metavar="CHARS", help="in lower case (default: printable ASCII)")
    add("--epochs", metavar="N", type=int, help="at most (default: 10)")
    _patience(add)
    add("--batch-size", metavar="N", type=int, help="(default: 64)")
    add("--learning-rate", metavar="R", type=float, help="AdamW's, at its peak (default: 0.003)")
    add("--crop", metavar="N", type=int, help="train on each text's first N characters")
    add("--validation", metavar="SHARE", type=float, help="of texts held out (default: 0.05)")
    add("--test", metavar="FILE", help="a corpus on which to score the final model")
    add("--class-names", metavar="FILE", help="a name a line, in the order of the sorted labels")
    add("--seed", type=int, help="(default: 0)")
    _device(add)


@command(
    "train bytenet",
    "commands.training:bytenet",
    "train a translator on line-aligned files",
    "a.en a.de --out checkpoints/en-de",
)
def bytenet(add: Add) -> None:
    add("--encoder-depth", metavar="N", type=int, help="in blocks (default: the preset's)")
    bytenet_recipe(add)


@command(
    "train lm",
    "commands.training:lm",
    "train a recurrent language model on running text",
    "wiki/ --out checkpoints/lm",
)
def lm(add: Add) -> None:
    shared.corpus(add)
    _checkpoint(add)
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
    _patience(add)
    add("--batch-size", metavar="N", type=int, help="in passages of about 64 words (default: 32)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.005)")
    add("--validation", metavar="SHARE", type=float, help="of sentences held out (default: 0.005)")
    add("--seed", type=int, help="(default: 0)")
    _device(add)


@command(
    "train arithmetic",
    "commands.training:arithmetic",
    "train a recurrent network to evaluate expressions",
    "--out checkpoints/gru",
)
def arithmetic(add: Add) -> None:
    _checkpoint(add)
    add("--cell", choices=CELLS, help="(default: gru)")
    arithmetic_recipe(add)
    add("--seed", type=int, help="(default: 0)")


@command(
    "translate",
    "commands.training:translate",
    "translate a file with a ByteNet, or score its translations",
    "checkpoints/en-de test.en",
)
def translate(add: Add) -> None:
    add("checkpoint", metavar="CHECKPOINT", help="the folder that `train bytenet` wrote")
    add("source", metavar="SOURCE", help="a sentence a line, or - for standard input")
    add("--references", metavar="FILE", help="print BLEU and chrF against these lines instead")
    _device(add)


def bytenet_recipe(add: Add) -> None:
    add("source", metavar="SOURCE", help="a sentence a line")
    add("target", metavar="TARGET", help="on each line, the translation of that line of SOURCE")
    add("--out", metavar="DIR", required=True, help="where to write; unfinished training resumes")
    add("--preset", choices=["tiny", "small", "paper"], help="the model's size (default: small)")
    add("--epochs", metavar="N", type=int, help="at most; 0 leaves it untrained (default: 5)")
    _patience(add)
    add("--batch-size", metavar="N", type=int, help="(default: 16)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.005)")
    add("--validation", metavar="SHARE", type=float, help="of pairs held out (default: 0.02)")
    add("--limit", metavar="N", type=int, help="take only the first N distinct pairs")
    add("--seed", type=int, help="(default: 0)")
    _device(add)


def arithmetic_recipe(add: Add) -> None:
    add("--units", metavar="N", type=int, help="(default: 15)")
    add("--examples", metavar="N", type=int, help="of each of L1, L2, L4, L5, L7 (default: 3000)")
    add("--epochs", metavar="N", type=int, help="each is ten passes over them (default: 20)")
    add("--batch-size", metavar="N", type=int, help="(default: 100)")
    add("--learning-rate", metavar="R", type=float, help="Adam's, at its peak (default: 0.01)")


def _checkpoint(add: Add) -> None:
    add("--out", metavar="DIR", required=True, help="the checkpoint; unfinished training resumes")


def _patience(add: Add) -> None:
    add("--patience", metavar="N", type=int, help="stop after N epochs with no gain (default: 5)")


def _device(add: Add) -> None:
    add("--device", help="a PyTorch device, such as cuda (default: cpu)")
