"""The flags of `report` and `explore`."""

from .flags import AddArgument, backend


def report(add: AddArgument) -> None:
    add("file", metavar="FILE", help="a run database")
    add(
        "--out", metavar="DIR", required=True, help="the site's folder; an older report is replaced"
    )
    add(
        "--shading",
        metavar="SECONDS",
        type=float,
        help="for the model to find where in its texts each unit fires; 0 or inf too (default: 20)",
    )
    _model(add)


def explore(add: AddArgument) -> None:
    add("file", metavar="FILE", help="a run database")
    add("--port", metavar="N", type=int, help="on 127.0.0.1; 0 takes a free one (default: 8050)")
    add("--preprocess", metavar="MODULE:FUNCTION", help="for typed texts, as in the run's own job")
    _model(add)


def _model(add: AddArgument) -> None:
    add("--model", metavar="MODEL", help="the run's model, if it has moved")
    backend(add)
