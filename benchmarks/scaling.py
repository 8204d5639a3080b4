"""How the work outside the model grows, and what --keep costs and saves.

python benchmarks/scaling.py stages dbpedia14/train.csv.gz    # each stage's share of `explain`
python benchmarks/scaling.py keep dbpedia14/train.csv.gz      # --keep 3000 against --keep all
python benchmarks/scaling.py templates ag_news/train.csv.gz   # near-duplicates against its titles
python benchmarks/scaling.py driver --texts 1000000 --way keep    # its rates, and the run's size

The first two use vdcnn_dbpedia, and the rest a random CNN of --layers by --units.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import duckdb

from synthetic import short_texts, templated_texts, wide_model
from timing import seconds
from unitgloss.analysis import open_run
from unitgloss.analysis.stage_states import seconds_of, stages_in
from unitgloss.common.threads import cores
from unitgloss.jobs import explain, sweep
from unitgloss.jobs.engine.stage import ShardedStage

MODEL = "vdcnn_dbpedia"
IN_THE_MODEL = ("sweep", "parse", "replicate")
PER_UNIT = ("parse", "candidates", "replicate", "alignments", "one_instance")
TEXTS_BYTES = """
    SELECT count(DISTINCT block) * (SELECT block_size FROM pragma_database_size())
    FROM (
        SELECT unnest([block_id] || additional_block_ids) AS block
        FROM pragma_storage_info('_texts')
    )
    WHERE block >= 0
"""


def stage_seconds(db):
    with open_run(db) as run:
        return {name: seconds_of(run.settings, name) for name in stages_in(run.settings)}


def stages(folder, options):
    whole = seconds(explain, MODEL, options.corpus, db := folder / "all.duckdb")
    taken = stage_seconds(db)
    for name, each in (taken | {"between stages": whole - sum(taken.values())}).items():
        print(f"{name}: {each:.2f} s")
    outside = whole - sum(taken[name] for name in IN_THE_MODEL)
    print(f"{whole:.1f} s; outside {', '.join(IN_THE_MODEL)}: {outside / whole:.1%}")


def keep(folder, options):
    if not (folder / "all.duckdb").exists():
        seconds(explain, MODEL, options.corpus, folder / "all.duckdb")
    seconds(explain, MODEL, options.corpus, folder / "kept.duckdb", keep=3000)
    both = duckdb.connect()
    for name, file in (("whole", "all"), ("kept", "kept")):
        both.execute(f"ATTACH '{folder / file}.duckdb' AS {name} (READ_ONLY)")
    unit = "layer, unit"
    for what, table, keys, figure in (
        ("same concepts", "alignments", f"{unit}, rank", "(a.concept = b.concept)::INTEGER"),
        ("same verdicts on units", "evidence", unit, "(a.verdict = b.verdict)::INTEGER"),
        ("on concepts", "concept_evidence", f"{unit}, concept_id", "(a.verdict = b.verdict)::INT"),
        ("mean error of the AUC", "evidence", unit, "abs(a.auc - b.auc)"),
        ("of inclusion selectivity", "selectivity", unit, "abs(a.inclusion - b.inclusion)"),
    ):
        pairs = f"whole.{table} AS a JOIN kept.{table} AS b USING ({keys})"
        print(f"{what}: {both.sql(f'SELECT avg({figure}) FROM {pairs}').fetchall()[0][0]:.4f}")
    again = both.sql("SELECT count(DISTINCT text_id) FROM kept._targeted").fetchall()[0][0]
    print(f"texts in the second sweep: {again:,}")


def templates(folder, options):
    model, db = wide_model(folder, options.layers, options.units), folder / "run.duckdb"
    job = partial(seconds, explain, model, db=db, top_k=100, parser="ngram", overwrite=True)
    job(templated_texts(100))  # so that neither pays for imports
    for count in (2000, 20_000):
        real = job(options.corpus, text_column=2, limit=count), stage_seconds(db)["evidence"]
        made_up = job(templated_texts(count)), stage_seconds(db)["evidence"]
        for what, a, b in zip(("explain", "its evidence"), made_up, real, strict=True):
            print(
                f"{count:,} texts, {what}: templated {a:.2f} s, real {b:.2f} s, {a / b:.2f} times"
            )


def driver(folder, options):
    """As if the workers took no time: in the stages that grow with the corpus, their tasks run in
    turn with the driver, and do not count."""
    model, db = wide_model(folder, options.layers, options.units), folder / "run.duckdb"
    way = {"all": {}, "shards": {"shards": folder / "shards"}, "keep": {"keep": 10_000}}
    in_tasks, run = Counter(), ShardedStage.run

    def run_in_turn(stage, job, *rest, **named):
        def in_turn(task, shards, _):
            for shard in shards:
                started = time.monotonic()
                rows = task(job.executor._inference, shard)
                in_tasks[stage.name] += time.monotonic() - started
                yield rows

        grows = stage.name not in PER_UNIT
        with patch.object(job.executor, "map", in_turn) if grows else nullcontext():
            run(stage, job, *rest, **named)

    job, texts = sweep if options.sweep_only else explain, list(short_texts(options.texts))
    with patch.object(ShardedStage, "run", run_in_turn):
        seconds(job, model, texts, db, parser="ngram", **way[options.way])
    activations = len(texts) * options.layers * options.units
    for name, whole in stage_seconds(db).items():
        if name not in PER_UNIT and (own := whole - in_tasks[name]) >= 0.1:
            print(
                f"{name}: {own:.1f} s, or {len(texts) / own:,.0f} texts and "
                f"{activations / own / 1e6:,.0f} million activations a second"
            )
    with open_run(db) as finished:
        of_texts = finished.sql(TEXTS_BYTES)[0][0].as_py()
    rest = sum(file.stat().st_size for file in (db, *folder.glob("shards/*"))) - of_texts
    print(
        f"{of_texts / 1e6:.0f} MB of texts, and {rest / 1e6:.1f} MB more: "
        f"{rest / activations:.3f} bytes an activation"
    )


def main():
    parts = {part.__name__: part for part in (stages, keep, templates, driver)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--texts", type=int, default=100_000)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--units", type=int, default=240)
    parser.add_argument("--way", choices=["all", "shards", "keep"], default="all")
    parser.add_argument("--sweep-only", action="store_true")
    parser.add_argument("--out", type=Path, help="keep the runs here")
    options = parser.parse_args()
    print(f"{cores()} cores")
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options.out or Path(folder), options)


if __name__ == "__main__":
    main()
