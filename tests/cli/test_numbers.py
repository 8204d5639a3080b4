"""No number, however large or odd, ends a command with a traceback."""

import math
import shlex

import pytest

from commands import app_of
from releases import RELEASED, unpack
from unitgloss.cli.catalogue import COMMANDS
from unitgloss.common.option_types import Range
from unitgloss.common.options import options_of
from unitgloss.concepts.replication import replicate
from unitgloss.serving.model import load_model

EXAMPLES = {each.name: shlex.split(each.example) for each in COMMANDS}
ITEMS = "language agreement --db new.duckdb --limit 4"
WORDS = "language words.txt --db new.duckdb"
PAIRS = "words.txt words.txt --out new --preset tiny --epochs 1"

# A small job, the options that it is given at their highest, and its status.
HIGHEST = [
    ("explain", "classifier words.txt --db new.duckdb --parser ngram", "top_k top_m seed limit", 0),
    ("explain", "classifier words.txt --db new.duckdb --parser ngram", "repeats", 0),
    ("validate", "classifier.duckdb --checks ablation --corpus words.txt", "texts limit", 0),
    ("validate", "classifier.duckdb --checks insertion", "texts", 0),
    ("study", "classifier.duckdb --out new", "sample sample_units", 0),
    ("shortcuts", "classifier.duckdb", "candidates top texts errors", 0),
    ("why", "classifier.duckdb", "text_id", 2),
    ("trace", "classifier abc --layer conv1", "unit", 2),
    ("report", "classifier.duckdb --out new", "shading", 0),
    ("score", "language pairs.csv --db new.duckdb", "limit seed", 0),
    ("score", ITEMS, "nonce", 2),
    ("ablate", f"{ITEMS} --group lstm1:1 --controls 2", "seed", 0),
    ("states", WORDS, "limit", 0),
    ("states", WORDS, "units", 2),
    ("probe", f"{ITEMS} --agreement --no-untrained", "penalty seed", 0),
    ("intervene", ITEMS, "eta penalty seed", 0),
    ("intervene", ITEMS, "step", 2),
    ("decompose", WORDS, "limit", 0),
    ("export", "checkpoint --out new", "max_length", 0),
    ("train vdcnn", "corpus.csv --out new --epochs 1", "batch_size crop patience seed limit", 0),
    ("train lm", "words.txt --out new --units 2", "words batch_size patience seed limit", 0),
    ("train lm", "words.txt --out new --units 2 --patience 1", "epochs", 0),
    ("train lm", "words.txt --out new", "units", 2),
    ("train bytenet", PAIRS, "batch_size patience seed limit", 0),
    ("train arithmetic", "--out new --examples 3 --epochs 1", "batch_size seed", 0),
    ("train arithmetic", "--out new --examples 3 --epochs 1", "learning_rate", 2),
]  # fmt: skip

# These have no range, as the run, the model or the server says which of them exist.
LOOKED_UP = {"unit", "units", "text_id", "triton_version"}


def numeric_options(command):
    options = options_of(app_of(command).default_command).values()
    return {
        each.name: each
        for each in options
        if (int in each.parts or float in each.parts) and str not in each.parts
    }


def highest(option):
    limits = option.mark(Range) or Range()
    if limits.at_most is None:
        return 1e308 if float in option.parts else 10**400
    return limits.at_most if float in option.parts else int(limits.at_most)


def refused_values(option):
    limits = option.mark(Range)
    yield from (math.nan, -math.inf, "1e", limits.above, limits.below)
    yield None if limits.at_least is None else limits.at_least - 1
    if limits.at_most != math.inf:
        yield from (math.inf, limits.at_most and int(limits.at_most) + 1)


@pytest.mark.parametrize("command", EXAMPLES)
def test_every_number_has_a_range_and_is_refused_outside_it(command, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, option in numeric_options(command).items():
        if option.mark(Range) is None:
            assert name in LOOKED_UP
        elif option.group != "Where the model runs" or command == "explain":  # they share those
            for value in refused_values(option):
                if value is not None:
                    values = [value] * 2 if name == "steps" else [value]
                    status, _, error = cli(
                        *command.split(), *EXAMPLES[command], option.flag, *values
                    )
                    assert (status, error.count("\n")) == (2, 1), (name, value)
                    assert option.flag in error or str(value) in error
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(("command", "line", "names", "expected"), HIGHEST)
def test_the_highest_numbers_work_or_are_explained(
    command, line, names, expected, cli, tmp_path, monkeypatch, no_figures
):
    monkeypatch.chdir(folder := unpack(RELEASED / "version1", tmp_path))
    (folder / "words.txt").write_text("".join(f"The boy greets {n} cars .\n" for n in range(12)))
    (folder / "pairs.csv").write_text("sentence_good,sentence_bad\nThe boy greets,The boy greet\n")
    options = [numeric_options(command)[name] for name in names.split()]
    flags = [f"{option.flag}={highest(option)}" for option in options]
    status, _, error = cli(*command.split(), *line.split(), *flags)
    assert status == expected, error


def test_more_repeats_than_the_model_can_read_change_nothing(tiny):
    tokenizer = load_model(tiny).tokenizer
    assert replicate(["a", "river"], tokenizer, 9, 10**20) == ["a a a a a", "river riv"]
