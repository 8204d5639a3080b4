"""A real Triton: its results, its faults, and `unitgloss serve`."""

import dataclasses
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import grpc
import numpy as np
import onnx
import pytest
from tritonclient.grpc import InferenceServerClient

from explorer_requests import ask
from proxy import Proxy, self_signed
from servers import (
    Triton,
    descendants,
    free_ports,
    listening_addresses,
    paused_in,
    running,
    wait_for,
)
from support import ALPHABET, assert_same_tables, cnn_file, query, tiny_model, tiny_weights
from unitgloss.cli.main import main
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.jobs import explain, sweep
from unitgloss.report.explorer.command import explorer
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.graphs import CYCLE, UNITS, Graph
from unitgloss.serving.model import INPUT, load_model
from unitgloss.serving.triton import connection, repository
from unitgloss.serving.triton.backend import TritonBackend
from unitgloss.serving.triton.options import TritonOptions
from unitgloss.serving.triton.server import running_server
from unitgloss.serving.triton.siblings import suited_to


def some_ports():
    return dict(zip(("grpc", "http", "metrics"), free_ports(3), strict=True))


def statistics(triton):
    with InferenceServerClient(triton.address) as client:
        return {each.name: each for each in client.get_inference_statistics().model_stats}


def requests(triton):
    return sum(each.inference_stats.success.count for each in statistics(triton).values())


def test_triton_gives_the_same_tables_from_derived_graphs(triton, wide_job, tmp_path, cli):
    command, embedded = wide_job
    assert cli(*command, "--triton", triton.address, "--db", tmp_path / "run.duckdb")[0] == 0
    assert_same_tables(tmp_path / "run.duckdb", embedded)
    assert statistics(triton)["wide.first2.narrow"].execution_count > 0


def test_requests_of_one_shape_are_merged_and_each_gets_its_own_answer(triton, wide):
    """Only requests that wait together are merged, so there are many, and all are sent at once."""
    model, rng = load_model(wide), np.random.default_rng(0)
    graph = Graph(tuple(layer.name for layer in model.select_layers(None)[:2]), narrow=True)
    batches = [
        {CYCLE: cycle, INPUT: np.tile(cycle, 20), UNITS: rng.integers(16, size=(2, 4))}
        for cycle in rng.integers(model.tokenizer.size, size=(300, 2, 5))
    ]
    before = statistics(triton)["wide.first2.narrow"].execution_count
    with (
        closing(BackendOptions.from_flags(triton=triton.address).open(model, 1)) as backend,
        ThreadPoolExecutor(backend.concurrency) as pool,
    ):
        answers = list(pool.map(partial(backend.run, graph), batches))
    assert 0 < statistics(triton)["wide.first2.narrow"].execution_count - before < len(batches)
    embedded = BackendOptions().open(model, 1)
    for batch, answer in zip(batches, answers, strict=True):
        for name, expected in embedded.run(graph, batch).items():
            np.testing.assert_allclose(answer[name], expected, atol=1e-4)


def test_a_server_that_is_killed_and_restarted(wide, wide_job, loopback_only, tmp_path):
    command, embedded = wide_job
    db = tmp_path / "run.duckdb"
    with (
        Triton(wide) as first,
        paused_in("sweep", *command, "--triton", first.address, "--db", db) as (job, finish),
    ):
        first.crash()
        job.send_signal(signal.SIGCONT)
        with Triton(wide, first.ports):
            status, log = finish()
    assert status == 0, log
    assert "will be sent again" in log
    assert_same_tables(db, embedded)


def test_work_is_spread_and_moves_off_a_server_that_dies(triton, wide, wide_job, tmp_path):
    command, embedded = wide_job
    db = tmp_path / "run.duckdb"
    with Triton(wide) as doomed:
        both, before = f"{triton.address},{doomed.address}", (requests(triton), requests(doomed))
        with paused_in("replicate", *command, "--triton", both, "--db", db) as (_, finish):
            assert min(requests(triton) - before[0], requests(doomed) - before[1]) > 20
            doomed.crash()
            status, log = finish()
    assert status == 0, log
    assert f"{doomed.address} does not answer" in log
    assert_same_tables(db, embedded)


def test_a_job_gives_up_on_a_server_that_stays_down_and_resumes_later(
    triton, wide_job, tmp_path, cli
):
    command, embedded = wide_job
    calls = []

    def down_after_a_while(_, context):
        calls.append(None)
        if len(calls) > 60:
            context.abort(grpc.StatusCode.UNAVAILABLE, "gone")

    command = [*command, "--db", tmp_path / "run.duckdb", "--triton-timeout=2", "--triton"]
    with Proxy(triton.address, down_after_a_while) as proxy:
        status, _, error = cli(*command, proxy.address)
    assert status == 2, error
    assert "the same command resumes" in error
    assert cli(*command, triton.address)[0] == 0
    assert_same_tables(tmp_path / "run.duckdb", embedded)


def test_mistakes_give_one_line_and_touch_nothing(triton, wide, corpus, tmp_path, capfd):
    other = tiny_model(tmp_path / "wide")
    capfd.readouterr()  # the export's progress
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for model, flags, message in [
            (wide, [f"127.0.0.1:{free_ports(1)[0]}"], "does not answer"),
            (wide, [f"127.0.0.1:{silent.getsockname()[1]}"], "does not answer"),
            (wide, [f"127.0.0.1:{triton.ports[1]}"], "gRPC port"),
            (wide, ["triton"], "HOST:PORT"),
            (wide, [triton.address, "--triton-model=absent"], "does not serve that model"),
            (wide, [triton.address, "--triton-version=2"], "does not serve that model"),
            (wide, [triton.address, "--triton-ca", corpus], "no PEM certificate"),
            (other, [triton.address], "other weights"),
        ]:
            command = ["sweep", model, corpus, "--db", tmp_path / "run.duckdb", "--triton", *flags]
            status = main(list(map(str, command)))
            [line] = capfd.readouterr().err.splitlines()
            assert status == 2, line
            assert message in line
    assert not (tmp_path / "run.duckdb").exists()


def test_other_weights_are_noticed_where_the_configuration_has_no_hash(triton, wide, monkeypatch):
    monkeypatch.setattr(connection, "HASH", "a key that the server lacks")
    model = load_model(wide)
    graph = model.stored_graph()
    [weight] = (each for each in graph.graph.initializer if each.name == "w1")
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) * 1.02, "w1"))
    changed = dataclasses.replace(model, graph_bytes=graph.SerializeToString())
    with pytest.raises(UserError, match="gives other outputs"):
        TritonBackend(changed, TritonOptions((triton.address,))).check(model.layers)


def test_a_server_with_only_the_stored_graph_under_another_name(
    wide, wide_job, loopback_only, tmp_path, cli, monkeypatch
):
    command, embedded = wide_job
    theirs = dataclasses.replace(load_model(wide), name="theirs")
    flags = ["--triton-model=theirs", "--triton-version=1", "--db", tmp_path / "run.duckdb"]
    with running_server([theirs], "127.0.0.1", some_ports(), groups=()) as server:
        status, _, error = cli(*command, "--triton", server.address, *flags)
    assert status == 0, error
    assert "only the stored graph" in error
    # The stored graph rounds differently, and may pick another of the texts that tie at a quantile.
    assert_same_tables(tmp_path / "run.duckdb", embedded, leave_out=["quantile_texts.text_id"])


def test_a_head_that_needs_long_texts_does_not_stop_short_ones(loopback_only, tmp_path):
    file = cnn_file(tmp_path / "kmax.onnx", *tiny_weights())
    graph = onnx.load(file)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array([8]), "k"))
    graph.graph.node.append(onnx.helper.make_node("TopK", ["x2", "k"], ["top", "places"]))
    graph.graph.output[0].name = "top"
    onnx.save(graph, file)
    model = export_model(file, tmp_path / "kmax", alphabet=ALPHABET)
    with Triton(model) as server:
        db = explain(model, ["hi", "a river"], tmp_path / "a.duckdb", triton=server.address)
    assert_same_tables(db, explain(model, ["hi", "a river"], tmp_path / "b.duckdb"))


def test_tls_and_authorisation(triton, wide, corpus, tmp_path, monkeypatch):
    def require_token(_, context):
        if dict(context.invocation_metadata()).get("authorization") != "Bearer s3cret":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "who is this?")

    certificate, credentials = self_signed(tmp_path)
    db = tmp_path / "run.duckdb"
    with Proxy(triton.address, require_token, credentials) as proxy:
        for options in (
            {},
            {"triton_tls": True},
        ):  # no TLS, and a certificate that nobody vouches for
            with pytest.raises(UserError, match="does not answer"):
                sweep(wide, corpus, db, triton=proxy.address, **options)
        with pytest.raises(UserError, match="--triton-authorization"):
            sweep(wide, corpus, db, triton=proxy.address, triton_ca=certificate)
        monkeypatch.setenv("UNITGLOSS_TRITON_AUTHORIZATION", "Bearer s3cret")
        sweep(wide, corpus, db, triton=proxy.address, triton_ca=certificate)
    assert query(db, "SELECT count(*) FROM activations") == [(80 * 160,)]
    assert b"s3cret" not in db.read_bytes()


def test_requests_in_flight_are_bounded(triton, wide, corpus, tmp_path):
    with Proxy(triton.address, lambda *_: time.sleep(0.02)) as proxy:
        sweep(wide, corpus, tmp_path / "run.duckdb", triton=proxy.address, triton_requests=3)
    assert proxy.most_in_flight == 3


@pytest.mark.parametrize(
    ("fault", "tries"), [("UNAVAILABLE", 2), ("hangs", 2), ("INVALID_ARGUMENT", 1), ("INTERNAL", 1)]
)
def test_only_transient_faults_are_retried(fault, tries, triton, wide):
    model, armed = load_model(wide), []

    def fail_once(method, context):
        if armed and armed.pop():
            time.sleep(3) if fault == "hangs" else context.abort(grpc.StatusCode[fault], "planted")

    with Proxy(triton.address, fail_once) as proxy:
        backend = TritonBackend(model, TritonOptions((proxy.address,), timeout=2))
        backend.check(model.layers)
        armed.append(True)
        request = Graph(("conv0",)), {"tokens": np.ones((300, 9), np.int64)}  # past max_batch_size
        if tries == 2:
            assert backend.run(*request)["conv0"].shape == (300, 64)
        else:
            with pytest.raises(UserError, match="failed: planted"):
                backend.run(*request)
        backend.close()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_serve_listens_on_loopback_and_leaves_nothing_behind(ending, tiny, loopback_only, tmp_path):
    with Triton(tiny, env=os.environ | {"TMPDIR": str(tmp_path)}) as server:
        started = descendants(server.process)
        assert listening_addresses(started) == {"127.0.0.1"}
        server.process.send_signal(ending)
        assert server.process.wait(60) == (-ending if ending == signal.SIGKILL else 0)
        wait_for(lambda: not running(started))
    assert list(tmp_path.glob("*unitgloss*")) == []


def test_serve_names_a_port_that_is_taken(triton, wide, cli):
    status, _, error = cli("serve", wide, "--grpc-port", triton.ports[0])
    assert status == 2
    assert "See --grpc-port" in error


def test_serve_prefers_a_tritonserver_on_path_and_shows_its_log(
    wide, tmp_path, cli, monkeypatch, loopback_only
):
    (tmp_path / "tritonserver").write_text(
        '#!/bin/sh\ngrep -h ^backend "${1#*=}/wide/config.pbtxt"\n'
    )
    (tmp_path / "tritonserver").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    ports = [f"--{name}-port={port}" for name, port in some_ports().items()]
    status, _, error = cli("serve", wide, *ports)
    assert status == 2
    assert error.endswith('did not start. The end of its log:\nbackend: "onnxruntime"\n')


def test_a_model_that_triton_cannot_load_does_not_stop_the_others(
    tiny, loopback_only, monkeypatch, capsys
):
    def write_and_damage(models, out, *options):
        written = repository.write_repository(models, out, *options)
        (out / "bad" / "1" / "model.onnx").write_bytes(b"half a file")
        return written

    monkeypatch.setattr("unitgloss.serving.triton.server.write_repository", write_and_damage)
    good = load_model(tiny)
    models = [dataclasses.replace(good, name="bad"), good]
    with running_server(models, "127.0.0.1", some_ports(), groups=()) as server:
        assert server.models == [good]
    assert "Triton could not load bad: " in capsys.readouterr().err


def test_what_would_not_fit_in_memory_is_refused_before_triton_starts(
    tiny, loopback_only, monkeypatch
):
    monkeypatch.setattr("unitgloss.serving.triton.server.machine_bytes", lambda: 1000)
    with (
        pytest.raises(UserError, match="fewer --graphs"),
        running_server([load_model(tiny)], "127.0.0.1", some_ports()),
    ):
        pass


def test_a_gpus_repository_gets_packed_requests_that_triton_merges(
    wide, wide_job, loopback_only, tmp_path, cli, monkeypatch
):
    command, embedded = wide_job
    for_a_gpu = lambda _, *arguments: suited_to("cuda", *arguments)  # noqa: E731
    monkeypatch.setattr(repository, "suited_to", for_a_gpu)
    db = tmp_path / "run.duckdb"
    with running_server([load_model(wide)], "127.0.0.1", some_ports(), groups=["layers"]) as server:
        assert cli("sweep", *command[1:], "--triton", server.address, "--db", db)[0] == 0
        packed, plain = (statistics(server)[f"wide.first2{end}"] for end in (".packed", ""))
    assert packed.inference_stats.success.count > packed.execution_count > 0
    assert plain.inference_count < 30  # only to check its outputs
    values = "SELECT activation FROM activations ORDER BY layer, unit, text_id"
    np.testing.assert_allclose(query(db, values), query(embedded, values), atol=1e-5)


def test_triton_options_need_triton(tiny, corpus, tmp_path):
    with pytest.raises(UserError, match="go with --triton"):
        explain(tiny, corpus, tmp_path / "run.duckdb", triton_version=0)


def test_doctor_runs_a_text_on_each_server(triton, wide, cli, monkeypatch):
    monkeypatch.setattr("unitgloss.cli.doctor.EXTRAS", {})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        status, out, error = cli("doctor", "--model", wide, "--triton", f"{triton.address},{down}")
    assert f"Triton at {triton.address} yes ran wide" in " ".join(out.split())
    assert (status, error) == (2, f"unitgloss: Not working: Triton at {down}.\n")


def test_the_explorer_gives_the_same_answers_on_triton(triton, wide_job, no_figures):
    def answers(**backend):
        with explorer(wide_job[1], **backend) as address:
            text = ask(address, "text", text="An old 🙂 river near Oslo.")["units"]
            doa = ask(address, "doa", concept="river")["units"]["doa"]
            return [
                *text["activation"],
                *text["peak"],
                *doa,
                *ask(address, "shading", id=70)["peak"],
            ]

    before = statistics(triton)["wide.positions"].inference_count
    assert answers(triton=triton.address) == pytest.approx(answers(), rel=1e-3, abs=1e-4)
    assert statistics(triton)["wide.positions"].inference_count > before
