"""A run never depends on its history."""

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from support import WORDS, assert_same_tables, public_tables, query, small_corpus
from unitgloss import jobs
from unitgloss.analysis import open_run, scripts
from unitgloss.analysis.database import Database
from unitgloss.common import UserError
from unitgloss.jobs.alignment import stages, status
from unitgloss.jobs.engine.job import Job
from unitgloss.jobs.engine.runner import update
from unitgloss.jobs.engine.stage import DriverStage, sql_stage
from unitgloss.jobs.runs import finished


def options(**choices):
    return st.fixed_dictionaries({name: st.sampled_from(each) for name, each in choices.items()})


OPTIONS = {
    "explain": options(top_k=[2, 3], top_m=[1, 3], score=["doa", "grounded"], repeats=[None, 2]),
    "validate": options(checks=["insertion,ablation"], texts=[2, 3]),
    "append": options(seed=[3, 4]),
    "twin": options(),
    "second": options(seed=[1, 2]),
    "study": options(sample=[2, 5], sample_units=[1, 2], scale=[1, 2]),
    "shortcuts": options(candidates=[3, 20], top=[1, 3], texts=[5, 9], errors=[0, 2]),
    "concepts": options(word=["river", "album"], texts=[5, 9]),
}
COMMAND = st.one_of(*(st.tuples(st.just(name), each) for name, each in OPTIONS.items()))
GROUNDED = {"top_k": 3, "score": "grounded", "repeats": None}


def run_command(name, options, db, explain):
    options, file = dict(options), db.with_suffix(".txt")
    if name == "explain":
        explain(db=db, **options)
    elif name == "twin":
        jobs.validate(db, checks="twin")
    elif name == "second":
        jobs.validate(db, checks="none", corpus=small_corpus(30, **options))
    elif name == "study":
        scale = options.pop("scale")
        file.write_text("".join(f"{w.lower()} {n * scale} {len(w)}\n" for n, w in enumerate(WORDS)))
        jobs.study(db, vectors=file, **options)
    elif name == "concepts":
        file.write_text(options.pop("word"))
        jobs.shortcuts(db, concepts=file, **options)
    else:
        getattr(jobs, name)(db, **options)


def more_texts(folder, seed):
    rows = [f"{seed}{n} {text},{n % 3}\n" for n, text in enumerate(small_corpus(25, seed))]
    (file := Path(folder, f"more{seed}.csv")).write_text("text,label\n" + "".join(rows), "utf-8")
    return file


def fingerprints(db):
    return dict(query(db, "SELECT name, fingerprint FROM _stages"))


@pytest.mark.slow
@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])
@given(st.sampled_from(["all", 70]), OPTIONS["explain"], st.lists(COMMAND, min_size=5, max_size=9))
@example("all", GROUNDED | {"top_m": 3}, [("twin", {}), ("explain", GROUNDED | {"top_m": 1})])
@example(
    70,
    GROUNDED | {"top_m": 3},
    [("validate", {"checks": "insertion,ablation", "texts": 2}), ("append", {"seed": 3})],
)
def test_any_history_ends_with_the_tables_of_a_fresh_run(
    classifier, labelled_corpus, keep, first, later
):
    with tempfile.TemporaryDirectory() as scratch:
        used, fresh = Path(scratch, "used.duckdb"), Path(scratch, "fresh.duckdb")
        files, last = [labelled_corpus], {}  # each command's last options, with `explain` first
        job = partial(jobs.explain, classifier.folder, parser="ngram", keep=keep)
        explain = partial(job, files)
        jobs.sweep(classifier.folder, files, used, top_k=3, keep=keep)
        for name, options in [("explain", first), *later]:
            if name == "append":
                file = more_texts(scratch, **options)
                files += [file] * (file not in files)
                job(file, used, append=True, **last["explain"] | {"top_k": 3})  # the largest
                explain(db=used, **last["explain"])
            else:
                run_command(name, options, used, explain)
                last[name] = options
        for command in last.items():
            run_command(*command, fresh, explain)

        # What a later `explain` has cleared may be missing, but no table may be out of date.
        begun = [fingerprints(db) for db in (used, fresh)]
        if len(files) == 1:  # the corpus's hash says in which parts it came
            assert begun[0].items() <= begun[1].items()
        if begun[0].keys() != begun[1].keys():
            emptied = [name for name, rows in public_tables(used).items() if not rows]
            assert_same_tables(used, fresh, leave_out=[*emptied, "scores", "length_bias"])
            for command in last.items():
                run_command(*command, used, explain)
        assert_same_tables(used, fresh)


@pytest.fixture
def copy(finished_run, tmp_path):
    return shutil.copyfile(finished_run, tmp_path / "run.duckdb")


def test_a_stage_sees_only_the_parameters_that_it_declares(copy):
    parameters = {"top_m": 1, "score": "doa"}
    in_sql = sql_stage("trial", "grounded", parameters=("score",))
    in_python = DriverStage("trial", parameters=("score",), fill=lambda x: x.parameters["top_m"])
    with Database.open(copy) as database:
        with pytest.raises(duckdb.InvalidInputException, match="top_m"):
            update(Job(database, parameters), [in_sql])
        with pytest.raises(KeyError, match="top_m"):
            update(Job(database, parameters), [in_python])


def test_no_sql_file_reads_a_variable_that_it_does_not_set():
    for file in scripts.SQL.rglob("*.sql"):
        sql = file.read_text("utf-8")
        read, set_ = re.findall(r"getvariable\('(\w+)'", sql), re.findall(r"VARIABLE (\w+)", sql)
        assert set(read) <= set(set_), file


def test_an_older_run_is_finished_without_a_newer_stage(copy, tiny, monkeypatch, stages_run):
    newer = DriverStage("newer", reads=("alignments",), parameters=("seed",), fill=lambda _: None)
    for module in (status, finished):
        monkeypatch.setattr(module, "EXPLAIN", (*stages.EXPLAIN, newer))
    with duckdb.connect(copy) as connection:
        connection.execute("DELETE FROM run WHERE key = 'seed'")  # as if it were newer too
    with open_run(copy) as run:
        assert status.unfinished(run) == []
    jobs.validate(copy, checks="none", model=tiny)
    assert stages_run == ["newer"]


def test_a_stage_that_refuses_its_input_leaves_no_trace(copy):
    def refuse(job):
        job.database.execute("DELETE FROM alignments")
        raise UserError("No.")

    before = query(copy, "FROM alignments")
    with Database.open(copy) as database, pytest.raises(UserError):
        update(Job(database), [DriverStage("trial", fill=refuse)])
    with open_run(copy) as run:
        assert status.unfinished(run) == []
    assert query(copy, "FROM alignments") == before


def test_a_studys_sample_is_remembered_when_explain_clears_the_study(copy, tiny, corpus):
    units = "SELECT layer, count(DISTINCT unit) FROM occlusion_alignments GROUP BY 1 ORDER BY 1"
    jobs.study(copy, "occlusion_alignments", sample_units=2, model=tiny)
    jobs.explain(tiny, corpus, copy, parser="ngram", top_k=2)
    assert query(copy, units) == []
    jobs.study(copy, "occlusion_alignments")
    assert query(copy, units) == [("conv0", 2), ("conv1", 2)]
