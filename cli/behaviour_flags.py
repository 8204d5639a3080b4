"""The flags of `score` and `ablate`."""

from . import flags

DATA = "files or folders of test items, or `agreement` for the seven generated tasks"


def score(add: flags.AddArgument) -> None:
    flags.diagnosis(add, DATA)
    add("--limit", metavar="N", type=int, help="take the first N items of each file's conditions")
    add("--nonce", metavar="N", type=int, help="add N nonce sentences to each tagged one")
    add("--seed", type=int, help="of all that is drawn at random (default: 0)")


def ablate(add: flags.AddArgument) -> None:
    score(add)
    add(
        "--layers",
        metavar="NAME,...",
        help="ablate each unit of these, such as lstm1 (default: all, or none with --group)",
    )
    add(
        "--group",
        metavar="LAYER:UNIT,...",
        action="append",
        help="ablate these units together, such as lstm1:5,lstm1:20; repeatable",
    )
    add("--controls", metavar="N", type=int, help="random groups for each --group (default: 99)")
