"""What a release promises to keep: its public names, and the files that users stored with it.

python tests/helpers/releases.py names      at a release: adds its new names to later_names.txt
python tests/helpers/releases.py formats    once for each format version; old ones never change
"""

import environment  # noqa: F401

# isort: split
import contextlib
import inspect
import json
import lzma
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import unitgloss
from classifier import Classifier
from commands import arguments_of
from support import ROOT, WORDS, query, small_corpus
from unitgloss import diagnostics, jobs
from unitgloss.analysis.connection import FORMAT_VERSION
from unitgloss.analysis.database import Database
from unitgloss.analysis.run import Run
from unitgloss.cli import demo, doctor
from unitgloss.cli.catalogue import COMMANDS
from unitgloss.export import export_model
from unitgloss.models import train_lm
from unitgloss.report.explorer.routes import ROUTES
from unitgloss.text.suites import read_suites

RELEASED = ROOT / "tests" / "released"
LATER_NAMES = RELEASED / "later_names.txt"
PACKAGES = [
    import_module(f"unitgloss.{file.parent.name}") for file in sorted(ROOT.glob("*/__init__.py"))
]
PUBLIC = [module for module in (*PACKAGES, demo, doctor) if hasattr(module, "__all__")]


def recorded_names():
    """(name, its parts) for each line of each release. A name that has grown has several."""
    files = [RELEASED / "names.txt", *RELEASED.glob(LATER_NAMES.name)]
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    return [(name, parts.split()) for name, _, parts in (line.partition(":") for line in lines)]


def public_names(scratch):
    with Database.create(scratch / "empty.duckdb"):
        pass
    tables = public_tables(scratch / "empty.duckdb")
    commands = ["", "train", *(each.name for each in COMMANDS)]
    return {
        **{f"unitgloss {name}".strip(): arguments_of(name) for name in commands},
        **dict(_functions()),
        **{f"table {name}": columns for name, columns in tables.items()},
        "routes": [f"/ask/{name}" for name in ROUTES],
    }


def public_tables(db):
    columns = """
        SELECT table_name, list(column_name ORDER BY ordinal_position)
        FROM information_schema.columns WHERE table_name[1] <> '_' GROUP BY 1 ORDER BY 1
    """
    return dict(query(db, columns))


def _functions():
    """The packages' `__all__`, each with its <positional> and other parameters."""
    for module in (unitgloss, *PUBLIC):
        for name in module.__all__:
            found = getattr(module, name)
            yield f"{module.__name__}.{name}", [] if inspect.isclass(found) else _parameters(found)
    for name in ("sql", "df", "close"):
        yield f"Run.{name}", _parameters(getattr(Run, name))[1:]


def _parameters(function):
    forms = {"POSITIONAL_OR_KEYWORD": "<{}>", "VAR_POSITIONAL": "*{}", "VAR_KEYWORD": "**{}"}
    parameters = inspect.signature(function).parameters.values()
    return [forms.get(each.kind.name, "{}").format(each.name) for each in parameters]


def write_names():
    with tempfile.TemporaryDirectory() as scratch:
        names = public_names(Path(scratch))
    recorded = recorded_names()
    with LATER_NAMES.open("a", encoding="utf-8") as file:
        for name, parts in sorted(names.items()):
            if not any(name == old and set(parts) <= set(kept) for old, kept in recorded):
                print(f"{name}:", *parts, file=file)


def write_formats():
    """A classifier and a language model, each with a run in which every command has been."""
    folder = RELEASED / f"version{FORMAT_VERSION}"
    folder.mkdir()
    with contextlib.chdir(folder):  # so that the runs record no absolute path
        _classifier_run()
        _language_run()
        rows = {}
        for db in sorted(Path().glob("*.duckdb")):
            rows[db.name] = {
                name: query(db, f"SELECT count(*) FROM {name}")[0][0] for name in public_tables(db)
            }
            Path(f"{db}.xz").write_bytes(lzma.compress(db.read_bytes()))
            db.unlink()
        Path("rows.json").write_text(json.dumps(rows, indent=1) + "\n")


def _classifier_run():
    Classifier(Path("classifier"))
    rows = [f"{n} {text}{' xx' * (n % 3)},{n % 3}\n" for n, text in enumerate(small_corpus(60))]
    Path("corpus.csv").write_text("text,label\n" + "".join([*rows, rows[0]]))
    Path("classifier.onnx").unlink()
    add_every_job(Path(), "classifier.duckdb")


def add_every_job(folder, name):
    """What the stored classifier runs were made with. `folder` has the model and its corpus."""
    with contextlib.chdir(folder):
        vectors = (f"{word.lower()} {n % 5} {n % 7} {len(word)}\n" for n, word in enumerate(WORDS))
        Path("vectors.txt").write_text("".join(vectors))
        Path("concepts.txt").write_text("river\n")
        db = jobs.explain("classifier", "corpus.csv", name, parser="ngram", top_k=3)
        jobs.validate(db, texts=2, corpus=small_corpus(30, seed=1))
        jobs.study(db, vectors="vectors.txt")
        jobs.shortcuts(db, errors=2)
        jobs.shortcuts(db, concepts="concepts.txt")
        Path("vectors.txt").unlink()
        Path("concepts.txt").unlink()
    return folder / name


def _sentences():
    items = read_suites("agreement", limit=20)
    return [" ".join([item.prefix, item.good, "."]) for item in items]


def _language_run():
    train_lm(_sentences(), "checkpoint", units=4, epochs=1, validation=0.1)
    export_model("checkpoint", "language")
    add_every_diagnosis(Path(), "language.duckdb")


def add_every_diagnosis(folder, name):
    """What the stored language runs were made with. `folder` has the model."""
    model, db, few = folder / "language", folder / name, {"limit": 4}
    diagnostics.score(model, "agreement", db, **few)
    diagnostics.ablate(model, "agreement", db, controls=3, **few)
    diagnostics.states(model, None, db, text=_sentences()[0])
    diagnostics.probe(model, "agreement", db, agreement=True, masking=True, **few)
    diagnostics.decompose(model, "agreement", db, agreement=True, **few)
    diagnostics.intervene(model, "agreement", db, **few)
    return db


def unpack(version, destination):
    """A copy of a version's folder, as its user left it."""
    folder = Path(shutil.copytree(version, destination / version.name))
    for packed in folder.glob("*.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    return folder


if __name__ == "__main__":
    {"names": write_names, "formats": write_formats}[sys.argv[1]]()
