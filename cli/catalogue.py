"""Every command. Its module is imported only when it is named, which keeps --help quick."""

from typing import NamedTuple


class Command(NamedTuple):
    name: str
    handler: str  # module:function, within `cli.commands`
    summary: str
    example: str  # of its arguments


GROUPS: dict[str, list[Command]] = {
    "Explain a model's units": [
        Command(
            "demo",
            "first_steps:demo",
            "Explain and gloss the bundled model on a bundled sample.",
            "--out demo",
        ),
        Command(
            "gloss",
            "runs:gloss",
            "Give every unit a rule that predicts it token by token.",
            "vdcnn_dbpedia corpus.csv --db run.duckdb",
        ),
        Command(
            "explain",
            "runs:explain",
            "Find the concepts of every unit.",
            "vdcnn_dbpedia corpus.csv --db run.duckdb",
        ),
        Command(
            "sweep",
            "runs:sweep",
            "Store activations and top texts only.",
            "vdcnn_dbpedia corpus.csv --db run.duckdb",
        ),
        Command(
            "validate",
            "runs:validate",
            "Test concepts and glosses by insertion, ablation, a twin or a new corpus.",
            "run.duckdb --corpus test.csv",
        ),
        Command(
            "study",
            "studies:study",
            "List the paper's studies, print one, or write them as CSV.",
            "run.duckdb --out studies --vectors glove.txt",
        ),
    ],
    "Read a run": [
        Command(
            "show",
            "results:show",
            "Print a run's summary, a layer's units or a unit's card.",
            "run.duckdb block3 17",
        ),
        Command("sql", "results:sql", "Query a run.", 'run.duckdb "FROM alignments LIMIT 5"'),
        Command(
            "report",
            "reports:report",
            "Write a run as a static site: units, concepts and figures.",
            "run.duckdb --out report",
        ),
        Command(
            "explore",
            "reports:explore",
            "Browse a run, and try texts and concepts on its model.",
            "run.duckdb",
        ),
        Command(
            "compare",
            "reports:compare",
            "Match the units of runs, and list the concepts gained and lost.",
            "seed0.duckdb seed1.duckdb --out comparison",
        ),
    ],
    "Audit a classifier": [
        Command(
            "shortcuts",
            "audit:shortcuts",
            "Find the strings that a model leans on, or test your own.",
            "run.duckdb",
        ),
        Command(
            "why",
            "audit:why",
            "Explain one prediction by its spans and units.",
            "run.duckdb --text-id 17",
        ),
    ],
    "Diagnose a sequence model": [
        Command(
            "score",
            "diagnostics:score",
            "Score a language model on BLiMP, SyntaxGym or your own pairs.",
            "lm agreement blimp/ --db lm.duckdb",
        ),
        Command(
            "ablate",
            "diagnostics:ablate",
            "Score a language model without each unit, or some groups.",
            "lm agreement --limit 100 --db lm.duckdb",
        ),
        Command(
            "states",
            "diagnostics:states",
            "Store a model's states and gates at each word.",
            'lm --text "The boys near the car greet us ." --units 17 --db lm.duckdb',
        ),
        Command(
            "probe",
            "diagnostics:probe",
            "Find what a linear map can read from each layer or gate.",
            "lm tagged.tsv --targets tags --db lm.duckdb",
        ),
        Command(
            "intervene",
            "diagnostics:intervene",
            "Edit a feature in the state, such as number, and rescore.",
            "lm agreement --eta 0.5,2 --db lm.duckdb",
        ),
        Command(
            "decompose",
            "diagnostics:decompose",
            "Split each prediction among the tokens before it.",
            "lm sentences.txt --db lm.duckdb",
        ),
    ],
    "Bring a model": [
        Command(
            "export",
            "export:export",
            "Make a model directory from PyTorch, Hugging Face or ONNX.",
            "mine.cnn:TextCNN --weights cnn.pt --tokenizer words.txt --out models/cnn",
        ),
        Command(
            "trace",
            "serving:trace",
            "Print a unit's activation at each position of a text.",
            'vdcnn_dbpedia "A river in Wales." --layer block2 --unit 24',
        ),
        Command(
            "activations",
            "runs:activations",
            "Write units' activations at each position of a corpus, as Parquet or Arrow.",
            "vdcnn_dbpedia corpus.csv --units block3:17,block2:4 --out units.parquet",
        ),
        Command(
            "serve",
            "serving:serve",
            "Serve models and their derived graphs on Triton.",
            "model_repository --grpc-port 8001",
        ),
        Command(
            "doctor",
            "first_steps:doctor",
            "Say which extras, devices and servers work here.",
            "--triton 127.0.0.1:8001",
        ),
    ],
    "Train a model": [
        Command(
            "train vdcnn",
            "training:vdcnn",
            "Train a classifier on texts with classes.",
            "train.csv --test test.csv --out checkpoints/mine",
        ),
        Command(
            "train bytenet",
            "training:bytenet",
            "Train a translator on line-aligned files.",
            "a.en a.de --out checkpoints/en-de",
        ),
        Command(
            "train lm",
            "training:lm",
            "Train a recurrent language model on running text.",
            "wiki/ --out checkpoints/lm",
        ),
        Command(
            "train arithmetic",
            "training:arithmetic",
            "Train a recurrent network to evaluate expressions.",
            "--out checkpoints/gru",
        ),
        Command(
            "translate",
            "training:translate",
            "Translate a file with a ByteNet, or score its translations.",
            "checkpoints/en-de test.en",
        ),
    ],
    "Repeat published experiments": [
        Command(
            "reproduce",
            "experiments:reproduce",
            "Train, explain and study the paper's models.",
            "data --out paper",
        ),
        Command(
            "depths",
            "experiments:depths",
            "Train ByteNet at several encoder depths, and plot its scores.",
            "a.en a.de --test b.en b.de --out study",
        ),
        Command(
            "arithmetic",
            "experiments:arithmetic",
            "Probe how small recurrent networks evaluate expressions.",
            "--out sums",
        ),
    ],
}
COMMANDS = [command for group in GROUPS.values() for command in group]
