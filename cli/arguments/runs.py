"""The commands that make a run, or add to one."""

from . import shared
from .command import Add, command


@command("demo", "demo:demo", "explain the bundled model on a bundled sample", "--out demo")
def demo(add: Add) -> None:
    add("--out", metavar="DIR", help="for run.duckdb and its report (default: unitgloss-demo)")
    add("--overwrite", action="store_true", help="start afresh, replacing the run there")


@command(
    "explain",
    "commands.running:explain",
    "find the concepts of every unit",
    "vdcnn_dbpedia corpus.csv --db run.duckdb",
)
def explain(add: Add) -> None:
    shared.model(add)
    shared.corpus(add)
    add("--id-column", metavar="C", help="the column to store as texts.key")
    add("--split-column", metavar="C", help="the column to store as texts.split")
    add("--splits", metavar="NAME,...", help="or the split of each CORPUS, such as train,test")
    shared.preprocess(add)
    add("--targets", metavar="FILE", help="for a translator: the translation of each line")
    add("--db", metavar="FILE", required=True, help="the run database; an unfinished one resumes")
    add("--layers", metavar="NAME,...", help='or "all" (default: those that the model names)')
    add("--top-k", metavar="K", type=int, help="top texts per unit (default: 10)")
    add("--top-m", metavar="M", type=int, help="explain: concepts per unit (default: 3)")
    add(
        "--score",
        choices=["doa", "grounded"],
        help="explain: choose concepts by degree of alignment (default), or also by how they "
        "predict real text",
    )
    add(
        "--repeats",
        metavar="N",
        type=int,
        help="explain: copies of a candidate (default: as many as fill the corpus's mean length)",
    )
    add("--parser", help="explain: builtin (default), ngram or benepar:NAME_OR_PATH")
    add(
        "--morphemes",
        choices=["builtin", "corpus"],
        help="explain: the bundled English Morfessor model (default), or one trained on the corpus",
    )
    add("--seed", type=int, help="explain: for random samples of the texts (default: 0)")
    add("--overwrite", action="store_true", help="start afresh, replacing the run in FILE")
    shared.ray(add)
    add("--shards", metavar="DIR", help="workers write activations here, as Parquet files")
    shared.backend(add)


@command(
    "sweep",
    "commands.running:sweep",
    "store activations and top texts only",
    "vdcnn_dbpedia corpus.csv --db run.duckdb",
)
def sweep(add: Add) -> None:
    explain.arguments(add)


@command(
    "validate",
    "commands.running:validate",
    "test the labels by insertion, ablation, a twin or a new corpus",
    "run.duckdb --corpus test.csv",
)
def validate(add: Add) -> None:
    add("--checks", metavar="NAME,...", help="of insertion, ablation, twin (default: all); or none")
    add(
        "--texts", metavar="N", type=int, help="texts for each insertion and ablation (default: 10)"
    )
    shared.corpus(add, "--corpus")
    shared.preprocess(add, "for --corpus, as in the run's own job")
    add("--overwrite", action="store_true", help="replace the twin's or the second corpus's run")
    _finished_run(add)


@command(
    "study",
    "commands.study:study",
    "list the paper's studies, print one, or write them as CSV",
    "run.duckdb --out studies --vectors glove.txt",
)
def study(add: Add) -> None:
    _finished_run(add, nargs="?")
    add("names", metavar="NAME", nargs="*", help="a study (default, with --out: all that can run)")
    add("--out", metavar="DIR", help="write NAME.csv here for each study")
    add("--vectors", metavar="FILE", help="word vectors: GloVe, fastText or ConceptNet Numberbatch")
    add(
        "--sample",
        metavar="N",
        type=int,
        help="texts to occlude a concept in, for loss_effect (default: 100)",
    )
    add("--sample-units", metavar="N", type=int, help="of a layer, for occlusion (default: all)")
    shared.output(add)


@command(
    "shortcuts",
    "commands.auditing:shortcuts",
    "find the strings that a model leans on, or test your own",
    "run.duckdb",
)
def shortcuts(add: Add) -> None:
    add("--concepts", metavar="FILE", help="test your own strings and regexes, and mine nothing")
    add("--candidates", metavar="N", type=int, help="mined strings to screen (default: 500)")
    add("--top", metavar="N", type=int, help="of those, how many to measure well (default: 60)")
    add(
        "--texts",
        metavar="N",
        type=int,
        help="to insert each in, and remove it from (default: 200)",
    )
    add("--errors", metavar="N", type=int, help="errors to explain in the report (default: 30)")
    shared.output(add)
    _finished_run(add)


@command(
    "why",
    "commands.auditing:why",
    "explain one prediction by its spans and units",
    "run.duckdb --text-id 17",
)
def why(add: Add) -> None:
    add("--text-id", metavar="N", type=int, help="one of the run's texts")
    add("--text", metavar="TEXT", help="or any other")
    add(
        "--label", metavar="CLASS", help="the true class (default: the text's label, if it has one)"
    )
    shared.preprocess(add, "for --text, as in the run's own job")
    add("--json", action="store_true", help="print the whole explanation as JSON")
    _finished_run(add)


def _finished_run(add: Add, nargs: str | None = None) -> None:
    add("file", metavar="FILE", nargs=nargs, help="a run database that `explain` has finished")
    shared.moved_model(add)
    shared.ray(add)
    shared.backend(add)
