"""The commands that diagnose a sequence model."""

from . import shared
from .command import Add, command, integers, numbers


@command(
    "score",
    "commands.diagnosing:score",
    "score a language model on BLiMP, SyntaxGym or your own pairs",
    "lm agreement blimp/ --db lm.duckdb",
)
def score(add: Add) -> None:
    _diagnosis(add, "files or folders of test items, or `agreement` for seven generated tasks")
    add("--limit", metavar="N", type=int, help="take the first N items of each file's conditions")
    add("--nonce", metavar="N", type=int, help="add N nonce sentences to each tagged one")
    add("--seed", type=int, help="of all that is drawn at random (default: 0)")


@command(
    "ablate",
    "commands.diagnosing:ablate",
    "score a recurrent model without each unit, or some groups",
    "lm agreement --limit 100 --db lm.duckdb",
)
def ablate(add: Add) -> None:
    score.arguments(add)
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


@command(
    "states",
    "commands.diagnosing:states",
    "store a model's states and gates at each word",
    'lm --text "The boys near the car greet us ." --units 17 --db lm.duckdb',
)
def states(add: Add) -> None:
    add("--text", action="append", help="a sentence, in place of DATA; repeatable")
    add("--units", metavar="U,...", type=integers, help="to plot (default: those that vary most)")
    _reading(add, "to store (default: all)")
    _diagnosis(add, "files of texts, as for `explain`", nargs="*")


@command(
    "probe",
    "commands.diagnosing:probe",
    "find what a linear map can read from each layer or gate",
    "lm tagged.tsv --targets tags --db lm.duckdb",
)
def probe(add: Add) -> None:
    add(
        "--targets",
        metavar="C,...",
        help="columns with a value for each text, or for each word (default: the label)",
    )
    add("--kind", choices=["classes", "numbers"], help="of the targets (default: recognised)")
    _reading(add, "to read, counted from step 0; each gets a probe of its own too")
    add("--test", metavar="FILE", nargs="+", help="score on these, and train on all of DATA")
    add("--held-out", metavar="SHARE", type=float, help="of the texts, to score on (default: 0.2)")
    add("--masking", action="store_true", help="also keep, and remove, the most important units")
    add("--no-untrained", dest="untrained", action="store_false", help="skip that baseline")
    _fitting(add)
    _diagnosis(add, "tables with a text and its targets, or CoNLL-U files")


@command(
    "intervene",
    "commands.diagnosing:intervene",
    "edit the subject's number in the state, and rescore the verb",
    "lm agreement --eta 0.5,2 --db lm.duckdb",
)
def intervene(add: Add) -> None:
    add(
        "--train", metavar="FILE", nargs="+", help="items for the probes (default: 5 folds of DATA)"
    )
    add("--eta", metavar="SIZE,...", type=numbers, help="of the edit (default: 0.5)")
    add("--step", metavar="N", type=int, help="edit N words after the subject (default: 0)")
    add("--layers", metavar="NAME,...", help="the states to edit (default: every h and c)")
    add("--limit", metavar="N", type=int, help="take only the first N items of each condition")
    _fitting(add)
    _diagnosis(add, 'files of agreement items, as for `score`, or "agreement" to generate them')


@command(
    "decompose",
    "commands.diagnosing:decompose",
    "split each prediction among the tokens before it",
    "lm sentences.txt --db lm.duckdb",
)
def decompose(add: Add) -> None:
    _diagnosis(add, "files of texts, as for `explain`", nargs="*")
    add("--text", action="append", help="a sentence, in place of DATA; repeatable")
    add(
        "--agreement",
        action="store_true",
        help="DATA is pairs, as for `score`; split the right verb's lead over the wrong one",
    )
    add("--focus", metavar="PHRASE", action="append", help="also take it as a whole; repeatable")
    add("--text-column", metavar="C", action="append", help="a name, or a number from 1")
    add("--format", choices=shared.FORMATS, help="of DATA")
    add("--limit", metavar="N", type=int, help="the first N texts, or N pairs of each condition")


def _diagnosis(add: Add, data: str, nargs: str = "+") -> None:
    """What all the diagnostics take. `data` is the help for DATA."""
    shared.model(add)
    add("data", metavar="DATA", nargs=nargs, help=data)
    add("--db", metavar="FILE", required=True, help="a new file, or any run of this model")
    add("--name", help="of these results within FILE (default: the name of DATA)")
    add("--overwrite", action="store_true", help="start these results afresh; others are kept")
    shared.ray(add)
    shared.backend(add)


def _reading(add: Add, steps: str) -> None:
    add("--layers", metavar="NAME,...", help='or "all" (default: as for `explain`, plus any gates)')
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
    add("--format", choices=[*shared.FORMATS, "conllu"], help="of DATA")
    add(
        "--limit", metavar="N", type=int, help="the first N texts, or N of each agreement condition"
    )


def _fitting(add: Add) -> None:
    add("--penalty", metavar="L2", type=float, help="on the probes' weights (default: 1)")
    add("--seed", type=int, help="for the split and the controls (default: 0)")
