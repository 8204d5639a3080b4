"""A real Ray head, with jobs sent by the real `ray job submit`."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
import pytest

import marked_classifier
from servers import (
    BIN,
    Started,
    Triton,
    descendants,
    free_ports,
    kill_tree,
    listening_addresses,
    paused_in,
    ray_workers,
    send,
)
from support import assert_same_rows, assert_same_tables, interrupted, query, small_corpus
from unitgloss import jobs
from unitgloss.jobs.executors.ray_cluster import one_machine_settings

pytestmark = pytest.mark.ray

TWO_NODES = """
import time
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 200_000_000, "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=node)
[raylet] = cluster.add_node(**node).all_processes["raylet"]
print(cluster.address, raylet.process.pid)
time.sleep(600)
"""


@pytest.fixture(scope="module")
def new_environment(loopback_only):
    folders = []

    def make():
        folders.append(Path(tempfile.mkdtemp()))  # short, as Ray keeps its sockets there
        settings = {"PATH": f"{BIN}:{os.environ['PATH']}", "RAY_TMPDIR": str(folders[-1])}
        settings |= {"RAY_health_check_period_ms": "500", "PYTHONUNBUFFERED": "1"}
        return os.environ | one_machine_settings(folders[-1]) | settings

    yield make
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


class Head(Started):
    """`ray start --head`, with one CPU."""

    def __init__(self, env):
        names = ("port", "dashboard-port", "ray-client-server-port", "dashboard-agent-listen-port")
        ports = dict(zip(names, free_ports(4), strict=True))
        self.env, self.dashboard = env, ports["dashboard-port"]
        command = [BIN / "ray", "start", "--head", "--block", "--num-cpus=1"]
        command += ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1"]
        command += ["--object-store-memory=200000000", *(f"--{n}={p}" for n, p in ports.items())]
        super().__init__(command, env)
        assert any("Ray runtime started" in line for line in self.process.stdout)

    def submit(self, *entry_point, flags=(), env=None):
        address = f"http://127.0.0.1:{self.dashboard}"
        command = [BIN / "ray", "job", "submit", "--address", address, *flags, "--", *entry_point]
        result = subprocess.run(command, env=env or self.env, capture_output=True, timeout=300)
        return result.returncode, (result.stdout + result.stderr).decode()


@pytest.fixture(scope="module")
def cluster(new_environment):
    with Head(new_environment()) as head:
        yield head


@pytest.fixture
def job(wide_job, tmp_path):
    """The command on Ray, and a check that it has given the tables of a run in process."""
    command, embedded = wide_job
    db = tmp_path / "run.duckdb"
    return [*command, "--db", db, "--ray=auto"], lambda: assert_same_tables(db, embedded)


def test_a_job_on_one_cpu_gives_the_same_tables_and_a_plain_log(cluster, job):
    command, check = job
    status, log = cluster.submit("unitgloss", *command)
    assert status == 0, log
    check()
    ours = log[log.index("Running on Ray, with 1 CPU.") : log.index("Next: unitgloss show")]
    assert "\nsweep: " in ours
    assert not {"\r", "\x1b"} & set(ours)


def test_ray_with_triton(cluster, triton, job):
    command, check = job
    status, log = cluster.submit("unitgloss", *command, "--triton", triton.address)
    assert status == 0, log
    check()


def test_appending_to_a_sample_on_ray_with_triton(cluster, triton, wide, tmp_path):
    texts = [f"{number} {text}" for number, text in enumerate(small_corpus(160))]
    parts, db = [tmp_path / "first.txt", tmp_path / "second.txt"], tmp_path / "run.duckdb"
    flags = ["--db", db, "--keep=50", "--append", "--ray=auto", "--triton", triton.address]
    commands = [["sweep"], ["explain", "--parser=ngram"]]
    for command, part, some in zip(commands, parts, (texts[:90], texts[90:]), strict=True):
        part.write_text("\n".join(some))
        status, log = cluster.submit("unitgloss", *command, wide, part, *flags)
        assert status == 0, log
    fresh = jobs.explain(wide, parts, tmp_path / "fresh.duckdb", parser="ngram", keep=50)
    assert_same_tables(db, fresh)


def test_doctor_runs_a_text_on_the_cluster(cluster, wide):
    code = "from unitgloss.cli import doctor as d; d.EXTRAS = (); "
    code += f"d.doctor({str(wide)!r}, ray='auto')"
    out = subprocess.check_output([sys.executable, "-c", code], env=cluster.env)
    assert "Ray at auto yes ran wide" in " ".join(out.decode().split())


@pytest.mark.triton
def test_shortcuts_on_ray_with_triton(cluster, audited):
    db = shutil.copy(audited.db, audited.db.with_name("ray.duckdb"))
    with duckdb.connect(str(db)) as connection:
        # So that these two are redone, and all that reads them.
        connection.execute("UPDATE _stages SET fingerprint = '' WHERE name IN ('mine', 'errors')")
    flags = [f"--{name}={value}" for name, value in marked_classifier.OPTIONS.items()]
    with Triton(audited.model.folder.parent) as server:
        flags += ["--ray=auto", "--triton", server.address]
        status, log = cluster.submit("unitgloss", "shortcuts", db, *flags)
        why = cluster.submit("unitgloss", "why", db, "--text-id=0", *flags[-3:])
    assert status == 0, log
    assert "\nmine: " in log
    assert why[0] == 0, why[1]
    assert f"is {jobs.why(db, text_id=0).margin:.2f}." in why[1]
    for sql in ("FROM shortcuts", "SELECT text_id, margin, units[1].effect FROM explanations"):
        assert_same_rows(query(db, sql), query(audited.db, sql), sql)


@pytest.mark.triton
def test_probes_and_interventions_on_ray_with_triton(cluster, planted_lstm, tmp_path):
    program = f"""
from unitgloss.diagnostics import intervene, probe
given = dict(model={str(planted_lstm)!r}, data="agreement", limit=2, layers="lstm1.c") | options
probe(**given, agreement=True, steps=(0, 0))
intervene(**given)
"""
    here, there = str(tmp_path / "here.duckdb"), str(tmp_path / "there.duckdb")
    exec(program, {"options": {"db": here}})
    with Triton(planted_lstm.parent) as server:
        options = {"db": there, "ray": "auto", "triton": server.address}
        subprocess.run([sys.executable, "-c", f"{options=}{program}"], env=cluster.env, check=True)
    for table in ("states", "probe_scores", "intervention_words"):
        sql = f"FROM {table} ORDER BY ALL"
        assert_same_rows(query(there, sql), query(here, sql), table)


def test_ablation_on_ray(cluster, planted_lstm, tmp_path, cli):
    command = "ablate", planted_lstm, "agreement", "--limit=5", "--db"
    status, log = cluster.submit("unitgloss", *command, tmp_path / "ray.duckdb", "--ray=auto")
    assert (status, cli(*command, tmp_path / "here.duckdb")[0]) == (0, 0), log
    there, here = (query(db, "FROM ablation_effects") for db in sorted(tmp_path.glob("*.duckdb")))
    assert there == here


def test_what_a_transformers_units_do_on_ray(cluster, planted_gpt, tmp_path):
    nouns = ("river", "film", "album", "stone", "garden", "player")
    rows = [f"The {x}{s} of,south,a,{n},1\n" for x in nouns for s, n in (("", "S"), ("s", "P"))]
    (items := tmp_path / "items.csv").write_text("prefix,good,bad,number,subject\n" + "".join(rows))
    program = f"""
from unitgloss import gloss, validate
from unitgloss.diagnostics import ablate, intervene
model, items = {str(planted_gpt.path)!r}, {str(items)!r}
ablate(model, items, db, layers="ffn1", screen=1, controls=2, ray=ray)
intervene(model, items, db, ray=ray)
gloss(model, {small_corpus(40)}, db, units="ffn1:{planted_gpt.unit}", terms=1, ray=ray)
validate(db, checks="ablation", ray=ray)
"""
    here, there = str(tmp_path / "here.duckdb"), str(tmp_path / "there.duckdb")
    exec(program, {"db": here, "ray": None})
    program = f"db, ray = {there!r}, 'auto'{program}"
    subprocess.run([sys.executable, "-c", program], env=cluster.env, check=True)
    for table in ("ablation_margins", "intervention_words", "promoted_tokens", "token_ablation"):
        rows = query(here, f"FROM {table} ORDER BY ALL")
        assert rows
        assert_same_rows(query(there, f"FROM {table} ORDER BY ALL"), rows, table)


def test_a_killed_driver_is_submitted_again_with_shards(cluster, job, tmp_path):
    command, check = job
    command = [*command, "--shards", tmp_path / "shards"]
    assert cluster.submit(*interrupted("SIGKILL", "sweep", 3, *command))[0] != 0
    assert query(tmp_path / "run.duckdb", "SELECT count(*) FROM _shard_files") == [(2,)]
    status, log = cluster.submit("unitgloss", *command)
    assert status == 0, log
    check()


def test_a_slow_writer_holds_the_workers_back(cluster, job, tmp_path):
    with paused_in("sweep", *job[0], "--shards", tmp_path / "shards", env=cluster.env):
        time.sleep(3)  # long enough for all 12 shards, if they had been submitted
        assert 1 <= len(list((tmp_path / "shards").glob("*-[0-9]*.parquet"))) <= 3


def test_a_killed_worker_is_replaced(cluster, job):
    command, check = job
    with paused_in("replicate", *command, env=cluster.env) as (driver, finish):
        # Frozen first, so that they are sure to hold a shard when they die.
        workers = ray_workers(cluster.process)
        assert workers
        send(workers, signal.SIGSTOP)
        driver.send_signal(signal.SIGCONT)
        time.sleep(2)
        assert driver.poll() is None
        send(workers, signal.SIGKILL)
        status, log = finish()
    assert status == 0, log
    check()


def test_output_may_not_go_into_the_temporary_working_directory(cluster, wide_job, tmp_path):
    (tmp_path / "notes.txt").write_text("some file to upload")
    command = ["unitgloss", *wide_job[0], "--ray=auto", "--db=run.duckdb"]
    status, log = cluster.submit(*command, flags=["--working-dir", tmp_path])
    assert status != 0, log
    assert "would vanish" in log


def test_a_workers_error_is_one_message(cluster, job, tmp_path):
    with paused_in("sweep", *job[0], "--shards", tmp_path / "shards", env=cluster.env) as (
        _,
        finish,
    ):
        (tmp_path / "shards").rename(tmp_path / "elsewhere")
        status, log = finish()
    assert status == 2, log
    assert "Traceback" not in log
    assert "On a Ray worker" in log


def test_the_head_needs_its_token_and_listens_on_loopback(cluster):
    status, log = cluster.submit("true", env=cluster.env | {"RAY_AUTH_TOKEN": "0" * 64})
    assert status != 0
    assert "token" in log.lower()
    assert listening_addresses(descendants(cluster.process)) == {"127.0.0.1"}


def test_two_nodes_of_which_one_is_removed(new_environment, job):
    (*command, _), check = job
    env = new_environment()
    with Started([sys.executable, "-c", TWO_NODES], env) as nodes:
        address, pid = nodes.process.stdout.readline().split()
        raylet = psutil.Process(int(pid))
        with paused_in("replicate", *command, "--ray", address, env=env) as (driver, finish):
            workers = ray_workers(raylet)
            assert workers
            send(workers, signal.SIGSTOP)
            driver.send_signal(signal.SIGCONT)
            time.sleep(2)
            kill_tree(raylet)
            status, log = finish()
    assert status == 0, log
    assert "with 2 CPUs" in log
    check()


def test_a_local_cluster_needs_no_setting_up(job, loopback_only):
    command, check = job
    subprocess.run(
        [sys.executable, "-m", "unitgloss.cli", *command[:-1], "--ray=local"],
        check=True,
        timeout=300,
    )
    check()


def test_sigterm_ends_a_job_on_ray_as_it_does_any_other(cluster, job):
    with paused_in("sweep", *job[0], env=cluster.env) as (driver, finish):
        driver.terminate()
        status, log = finish()
    assert status == -signal.SIGTERM, log
    assert "resume" in log
    assert "Traceback" not in log


ONE_GPU = """
import os, sys
from functools import partial
import pyarrow as pa, ray
from unitgloss.jobs.executors import ray_executor
from unitgloss.jobs.tasks import cpu_only
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.model import load_model

class OnCpu(BackendOptions):  # asks Ray for a GPU, which here is only a number
    def open(self, model, cores):
        return BackendOptions().open(model, cores)

def held(inference, shard, text):
    lengths = inference.encode([text]).lengths
    backend = type(inference.backend).__name__
    found = f"{len(ray.get_gpu_ids())} {backend} {lengths[0]}"
    return pa.table({"found": [found], "worker": [os.getpid()]})

@cpu_only
def held_on_cpu(inference, shard, text):
    return held(inference, shard, text)

ray.init(num_cpus=2, num_gpus=1, include_dashboard=False, object_store_memory=200_000_000)
model = load_model(sys.argv[1])
executor = ray_executor.RayExecutor(model, model.layers, OnCpu("cuda"), may_grow=False)
on_gpu, on_cpu = (
    pa.concat_tables(executor.map(partial(task, text="river"), [pa.table({})] * 4)).to_pydict()
    for task in (held, held_on_cpu)
)
# If workers took both kinds of task, each would come to hold its own copy of the model on the GPU.
assert not set(on_gpu["worker"]) & set(on_cpu["worker"])
print(*set(on_gpu["found"]), *set(on_cpu["found"]), sep="\\n")
"""


def test_only_tasks_that_run_the_model_hold_a_gpu(new_environment, tiny):
    out = subprocess.check_output([sys.executable, "-c", ONE_GPU, tiny], env=new_environment())
    assert out.decode().splitlines()[-2:] == ["1 EmbeddedBackend 5", "0 _NoBackend 5"]


def test_a_cluster_that_is_not_there(job, loopback_only, cli):
    for address in (f"127.0.0.1:{free_ports(1)[0]}", "http://127.0.0.1:8265"):
        status, _, error = cli(*job[0][:-1], "--ray", address)
        [line] = error.splitlines()
        assert status == 2
        assert f"Ray at {address}" in line
