"""The flags of `shortcuts` and `why`."""

from . import flags


def shortcuts(add: flags.AddArgument) -> None:
    add("--concepts", metavar="FILE", help="test your own strings and regexes, and mine nothing")
    add("--candidates", metavar="N", type=int, help="mined strings to screen (default: 500)")
    add("--top", metavar="N", type=int, help="of those, how many to measure well (default: 60)")
    add(
        "--texts",
        metavar="N",
        type=int,
        help="to insert each in, and remove it from (default: 200)",
    )
    add("--errors", metavar="N", type=int, help="to explain, for the report (default: 30)")
    flags.output(add)
    flags.finished_run(add)


def why(add: flags.AddArgument) -> None:
    add("--text-id", metavar="N", type=int, help="one of the run's texts")
    add("--text", metavar="TEXT", help="or any other")
    add(
        "--label", metavar="CLASS", help="the true class (default: the text's label, if it has one)"
    )
    add("--preprocess", metavar="MODULE:FUNCTION", help="for --text, as in the run's own job")
    add("--json", action="store_true", help="print the whole explanation as JSON")
    flags.finished_run(add)
