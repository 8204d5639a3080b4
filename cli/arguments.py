"""Every command."""

import argparse

from . import audit_flags, behaviour_flags, flags, probe_flags, recurrent_flags, report_flags


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unitgloss",
        description="Tells you what each unit of a text model detects.",
        epilog="Start with: unitgloss demo",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    groups = {"": commands}

    def command(name: str, handler: str, summary: str, example: str) -> flags.AddArgument:
        group, _, word = name.rpartition(" ")
        subparser = groups[group].add_parser(
            word,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            epilog=f"example:\n  unitgloss {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,  # a flag added later would break an abbreviation in use
        )
        subparser.set_defaults(handler=handler)
        return subparser.add_argument

    add = command(
        "demo", "demo:demo", "explain the bundled model on a bundled sample", "--out demo"
    )
    add("--out", metavar="DIR", help="for run.duckdb and its report (default: unitgloss-demo)")
    add("--overwrite", action="store_true", help="start afresh, replacing the run there")

    example = "vdcnn_dbpedia corpus.csv --db run.duckdb"
    flags.job(command("explain", "running:explain", "find the concepts of every unit", example))
    flags.job(command("sweep", "running:sweep", "store activations and top texts only", example))

    summary = "test a run's labels further: by a twin, a second corpus, insertion and ablation"
    flags.validate(command("validate", "running:validate", summary, "run.duckdb --corpus test.csv"))

    summary = "find the strings that a classifier leans on, or test your own"
    audit_flags.shortcuts(command("shortcuts", "shortcuts:shortcuts", summary, "run.duckdb"))

    summary = "explain one prediction by its spans and units"
    audit_flags.why(command("why", "why:why", summary, "run.duckdb --text-id 17"))

    summary = "print a run's summary, a layer's units or a unit's card"
    add = command("show", "show:show", summary, "run.duckdb block3 17")
    add("file", metavar="FILE", help="a run database")
    add(
        "layer", metavar="LAYER", nargs="?", default=None, help="or a diagnosis, such as probe:tags"
    )
    add("unit", metavar="UNIT", nargs="?", default=None, type=int, help="counted from 0")

    add = command("sql", "sql:sql", "query a run", 'run.duckdb "FROM alignments LIMIT 5"')
    add("file", metavar="FILE", help="a run database")
    add("query", metavar="QUERY", help="DuckDB SQL; the run is opened read-only")
    flags.output(add)

    summary = "write a run as a static site: its units, concepts and figures"
    report_flags.report(command("report", "reporting:report", summary, "run.duckdb --out report"))

    summary = "browse a run on a local server, and try texts and concepts on its model"
    report_flags.explore(command("explore", "reporting:explore", summary, "run.duckdb"))

    summary = "list the paper's studies, print one, or write them as CSV files"
    flags.study(
        command("study", "study:study", summary, "run.duckdb --out studies --vectors glove.txt")
    )

    summary = "print a unit's activation at each position of a text"
    example = 'vdcnn_dbpedia "A river in Wales." --layer block2 --unit 24'
    add = command("trace", "trace:trace", summary, example)
    add("model", metavar="MODEL", help="a model directory, or its name")
    add("text", metavar="TEXT")
    add("--layer", metavar="L", required=True)
    add("--unit", metavar="U", type=int, required=True, help="counted from 0")
    add("--preprocess", metavar="MODULE:FUNCTION", help="your own cleaning, from text to text")
    flags.output(add)
    flags.backend(add)

    summary = "split a recurrent network's predictions among the tokens before them"
    example = "lm sentences.txt --db lm.duckdb"
    recurrent_flags.decompose(command("decompose", "decompose:decompose", summary, example))

    summary = "store a model's states and gates at each word, to query and plot"
    example = 'lm --text "The boys near the car greet us ." --units 17 --db lm.duckdb'
    probe_flags.states(command("states", "states:states", summary, example))

    summary = "find what a linear map can read from each layer or gate"
    example = "lm tagged.tsv --db lm.duckdb --targets tags"
    probe_flags.probe(command("probe", "probe:probe", summary, example))

    summary = "move a recurrent model's state towards the subject's number, and rescore the verb"
    example = "lm agreement --db lm.duckdb --eta 0.5 2"
    probe_flags.intervene(command("intervene", "intervene:intervene", summary, example))

    train = commands.add_parser(
        "train", help="train a classifier, a translator or a recurrent network"
    )
    groups["train"] = train.add_subparsers(metavar="ARCHITECTURE", required=True)
    example = "train.csv --test test.csv --out checkpoints/mine"
    flags.vdcnn(
        command("train vdcnn", "training:vdcnn", "train a classifier on labelled texts", example)
    )

    summary = "train a translator on line-aligned files"
    add = command("train bytenet", "training:bytenet", summary, "a.en a.de --out checkpoints/en-de")
    add("--encoder-depth", metavar="N", type=int, help="in blocks (default: the preset's)")
    flags.bytenet(add)

    summary = "train a recurrent language model on running text"
    recurrent_flags.lm(command("train lm", "training:lm", summary, "wiki/ --out checkpoints/lm"))

    summary = "train a recurrent network to evaluate arithmetic expressions"
    add = command("train arithmetic", "training:arithmetic", summary, "--out checkpoints/gru")
    recurrent_flags.calculator(add)

    summary = "translate a file with a ByteNet, or score its translations"
    add = command("translate", "translating:translate", summary, "checkpoints/en-de test.en")
    add("checkpoint", metavar="CHECKPOINT", help="the folder that `train bytenet` wrote")
    add("source", metavar="SOURCE", help="a sentence a line, or - for standard input")
    add("--references", metavar="FILE", help="print BLEU and chrF against these lines instead")
    add("--device", help="a PyTorch device, such as cuda (default: cpu)")

    summary = "train ByteNet at several encoder depths, and plot BLEU and chrF"
    add = command("depths", "translating:depths", summary, "a.en a.de --test b.en b.de --out study")
    add("--test", metavar=("SOURCE", "TARGET"), nargs=2, required=True, help="the files to score")
    add("--depths", metavar="N", type=int, nargs="+", help="in blocks (default: 1 3 5 10)")
    flags.bytenet(add)

    summary = "make a model directory from a PyTorch, Hugging Face or ONNX model"
    example = "mine.cnn:TextCNN --weights cnn.pt --tokenizer words.txt --out models/cnn"
    flags.export(command("export", "exporting:export", summary, example))

    summary = "score a language model on agreement, BLiMP, SyntaxGym or your own minimal pairs"
    example = "models/lm agreement blimp/ --db lm.duckdb"
    behaviour_flags.score(command("score", "score:score", summary, example))

    summary = "score a recurrent language model without each unit, or without groups of units"
    example = "models/lm agreement --limit 100 --db lm.duckdb"
    behaviour_flags.ablate(command("ablate", "ablate:ablate", summary, example))

    summary = "train, explain and study the paper's models, on the data sets in a folder"
    flags.reproduce(command("reproduce", "reproducing:reproduce", summary, "data --out paper"))

    summary = "train recurrent networks on arithmetic, and probe which strategy they follow"
    recurrent_flags.arithmetic(
        command("arithmetic", "arithmetic:arithmetic", summary, "--out sums")
    )

    summary = "serve models and their derived graphs on Triton"
    flags.serve(command("serve", "serving:serve", summary, "model_repository --grpc-port 8001"))

    summary = "try the extras, devices and servers, and say how to get those that are missing"
    add = command("doctor", "doctor:doctor", summary, "--triton 127.0.0.1:8001")
    add("--model", metavar="MODEL", help="the model to try them with (default: vdcnn_dbpedia)")
    add("--ray", metavar="ADDRESS", help="also try Ray: auto, local or a head's HOST:PORT")
    flags.backend(add)
    return parser
