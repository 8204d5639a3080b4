"""The commands that repeat published experiments."""

from .command import Add, command, integers
from .training import arithmetic_recipe, bytenet_recipe


@command(
    "reproduce",
    "commands.experimenting:reproduce",
    "train, explain and study the paper's models",
    "data --out paper",
)
def reproduce(add: Add) -> None:
    add("data", metavar="DATA", help="a folder laid out as in docs/results/units.md")
    add("--out", metavar="DIR", required=True, help="models, runs and CSV files; it resumes")
    add("--sets", metavar="NAME,...", help="such as ag_news or europarl (default: all)")
    add("--vectors", metavar="FILE", help="word vectors, for the studies that need them")
    add("--causes", action="store_true", help="also try less data, and the authors' own settings")
    add("--epochs", metavar="N", type=int, help="of training (default: each set's own)")
    add("--limit", metavar="N", type=int, help="take only the first N distinct texts of each")
    add("--parser", help="builtin (default), ngram or benepar:NAME_OR_PATH")


@command(
    "depths",
    "commands.experimenting:depths",
    "train ByteNet at several encoder depths, and plot its scores",
    "a.en a.de --test b.en b.de --out study",
)
def depths(add: Add) -> None:
    add("--test", metavar=("SOURCE", "TARGET"), nargs=2, required=True, help="the files to score")
    add("--depths", metavar="N,...", type=integers, help="in blocks (default: 1,3,5,10)")
    bytenet_recipe(add)


@command(
    "arithmetic",
    "commands.experimenting:arithmetic",
    "probe how small recurrent networks evaluate expressions",
    "--out sums",
)
def arithmetic(add: Add) -> None:
    add("--out", metavar="DIR", required=True, help="checkpoints, models and a run; it resumes")
    add("--cells", metavar="CELL,...", help="the first is probed (default: gru,lstm,srn)")
    add("--seeds", metavar="N,...", type=integers, help="networks of each cell (default: 5)")
    arithmetic_recipe(add)
