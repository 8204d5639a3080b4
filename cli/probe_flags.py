"""The flags of `states`, `probe` and `intervene`."""

from .flags import AddArgument, diagnosis


def states(add: AddArgument) -> None:
    add("--text", action="append", help="a sentence, in place of DATA; repeatable")
    add("--units", metavar="U", type=int, nargs="+", help="to plot (default: those that vary most)")
    _reading(add, "to store (default: all)")
    diagnosis(add, "files of texts, as for `explain`", nargs="*")


def probe(add: AddArgument) -> None:
    add(
        "--targets",
        metavar="C",
        nargs="+",
        help="columns with a value for each text, or for each word (default: the label)",
    )
    add("--kind", choices=["classes", "numbers"], help="of the targets (default: recognised)")
    _reading(add, "at which to read; each gets a probe of its own too")
    add("--test", metavar="FILE", nargs="+", help="score on these, and train on all of DATA")
    add("--held-out", metavar="SHARE", type=float, help="of the texts, to score on (default: 0.2)")
    add("--masking", action="store_true", help="also keep, and remove, the most important units")
    add("--no-untrained", dest="untrained", action="store_false", help="skip that baseline")
    _fitting(add)
    diagnosis(add, "tables with a text and its targets, or CoNLL-U files")


def intervene(add: AddArgument) -> None:
    add(
        "--train", metavar="FILE", nargs="+", help="items for the probes (default: 5 folds of DATA)"
    )
    add("--eta", metavar="SIZE", type=float, nargs="+", help="of the edit (default: 0.5)")
    add("--step", metavar="N", type=int, help="edit N words after the subject (default: 0)")
    add("--layers", metavar="NAME,...", help="the states to edit (default: every h and c)")
    add("--limit", metavar="N", type=int, help="take only the first N items of each condition")
    _fitting(add)
    diagnosis(add, 'files of agreement items, as for `score`, or "agreement" to generate them')


def _reading(add: AddArgument, steps: str) -> None:
    add("--layers", metavar="NAME,...", help='or "all" (default: the model\'s own, with gates)')
    add(
        "--pool",
        choices=["last", "mean"],
        help="a word's or text's positions (default: last if the model is recurrent or causal)",
    )
    add("--steps", metavar=("FIRST", "LAST"), type=int, nargs=2, help=f"the words {steps}")
    add("--align-column", metavar="C", help="which word, from 0, is step 0 (default: the first)")
    add("--group-column", metavar="C", help="give results for each of its values (default: group)")
    add("--text-column", metavar="C", help="a name, or a number from 1 (default: recognised)")
    add("--agreement", action="store_true", help="DATA is agreement items; step 0 is the subject")
    add("--format", choices=["text", "csv", "tsv", "jsonl", "parquet", "conllu"], help="of DATA")
    add(
        "--limit", metavar="N", type=int, help="the first N texts, or N of each agreement condition"
    )


def _fitting(add: AddArgument) -> None:
    add("--penalty", metavar="L2", type=float, help="on the probes' weights (default: 1)")
    add("--seed", type=int, help="for the split and the controls (default: 0)")
