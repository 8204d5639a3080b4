"""The explorer's answers and its limits. test_report_pages.py uses it from a browser."""

import json
import re
import socket
import threading
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from explorer_requests import JSON, ask, send
from support import query, small_corpus
from unitgloss.common.limits import LARGEST_REQUEST
from unitgloss.jobs import sweep
from unitgloss.report.explorer import routes, server
from unitgloss.report.explorer.command import explorer

IDS = "unit + 6 * (layer = 'conv1')::INTEGER"


@pytest.fixture(scope="module")
def address(finished_run):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unitgloss.report.figures.writer.GROUPS", {})
        with explorer(finished_run) as started:
            yield started


def test_a_typed_concept_has_the_doa_that_the_run_stored(finished_run, address):
    for concept, key in query(finished_run, "SELECT concept, concept_id FROM alignments LIMIT 6"):
        found = ask(address, "doa", concept=f" {concept.upper()}")["units"]["doa"]
        assert len(found) == 16
        for unit, doa in query(
            finished_run, f"SELECT {IDS}, doa FROM doa WHERE concept_id = {key}"
        ):
            assert found[unit] == pytest.approx(doa, abs=1e-4)


@pytest.mark.parametrize(
    ("typed", "pattern"),
    [("River", r"\briver\b"), ("sing", r"\bsing\b"), ("#ed", "ed"), ("[#]ed", "ed")],
)
def test_a_typed_concept_has_its_auc_among_texts_of_like_length(
    typed, pattern, finished_run, address
):
    texts = query(finished_run, "SELECT lower(text), _stratum(length) FROM texts ORDER BY text_id")
    has = np.array([bool(re.search(pattern, text)) for text, _ in texts])
    strata = np.array([stratum for _, stratum in texts])
    pairs = (strata[:, None] == strata) & has[:, None] & ~has
    stored = query(finished_run, f"SELECT activation FROM activations ORDER BY {IDS}, text_id")
    values = np.reshape(stored, (16, -1))
    found = ask(address, "doa", concept=typed)
    assert (found["support"], found["texts"]) == (has.sum(), len(texts))
    if has.any():
        wins = (np.sign(values[:, :, None] - values[:, None, :])[:, pairs] + 1) / 2
        assert found["units"]["auc"] == pytest.approx(wins.mean(axis=1), abs=1e-4)
    else:
        assert "auc" not in found["units"]


def test_it_says_how_much_the_model_could_not_read(address):
    assert ask(address, "text", text="the river")["warnings"] == []
    [warning] = ask(address, "text", text="река ab")["warnings"]
    assert "does not know 67% of this text's tokens" in warning and "say little" in warning
    [warning] = ask(address, "doa", concept="نهر")["warnings"]
    assert "does not know any of this concept's tokens" in warning
    [warning] = ask(address, "doa", concept="old river " * 20)["warnings"]
    assert "The concept is cut" in warning


@pytest.mark.parametrize(
    ("filters", "where"),
    [
        ({}, "true"),
        ({"layer": 0}, "layer = 'conv0'"),
        ({"supported": True}, "verdict = 'supported'"),
        ({"varied": True}, "true QUALIFY s = max(s) OVER (PARTITION BY concept_id)"),
    ],
)
def test_a_typed_text_ranks_the_units_as_its_activations_do(filters, where, finished_run, address):
    [(text,)] = query(finished_run, "SELECT text FROM texts WHERE text_id = 3")
    expected = query(
        finished_run,
        f"""
        SELECT {IDS}, (activation - mean_activation) / (max_activation - mean_activation) AS s
        FROM activations JOIN units USING (layer, unit) JOIN evidence USING (layer, unit)
        JOIN alignments USING (layer, unit)
        WHERE rank = 1 AND text_id = 3 AND NOT dead AND s > 0 AND {where} ORDER BY s DESC
        """,
    )
    found = ask(address, "text", text=text, **filters)["units"]
    assert found["id"] == [unit for unit, _ in expected]
    np.testing.assert_allclose(found["strength"], [value for _, value in expected], atol=1e-3)


def test_a_long_text_is_cut_where_the_model_stops(address):
    found = ask(address, "text", text="🙂 river " * 500)
    assert found["truncated"]
    assert len(found["text"]) == 1014
    assert {len(levels) for levels in found["units"]["levels"]} == {1014}


def test_it_listens_on_loopback_only(address):
    sockets = psutil.Process().net_connections()
    port = urlsplit(address).port
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "elsewhere.test"}, 403),
        ({"Host": "127.0.0.1.elsewhere.test", "Origin": "http://127.0.0.1.elsewhere.test"}, 403),
        ({"Host": "localhost:80@elsewhere.test"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(headers, status, address):
    """Only the headers differ: every request goes to the explorer."""
    assert send(address, "/data/run.js", headers=headers)[0] == status
    assert send(address, "/ask/text", '{"text": "a"}', JSON | headers)[0] == status


def test_it_serves_the_report_and_nothing_else(finished_run, address):
    status, _, headers = send(address, "/data/cards/0.js")
    assert (status, headers["Cross-Origin-Resource-Policy"]) == (200, "same-origin")
    up = "/.." * 8 + str(finished_run)
    encoded = up.replace("..", "%2e%2e")
    for path in ("/run.duckdb", "/data", "/data/", f"/.{finished_run}", up, "/assets" + encoded):
        assert send(address, path)[0] == 404, path


@pytest.mark.parametrize(
    ("route", "body", "headers", "status"),
    [
        ("text", json.dumps({"text": "a" * LARGEST_REQUEST}), JSON, 413),
        ("text", [b" " * LARGEST_REQUEST, b"{}"], JSON, 413),  # in chunks, with no stated length
        ("text", '{"text": "a"}', {"Content-Type": "text/plain"}, 415),
        ("text", "[" * 50_000, JSON, 400),
        ("text", b"\xff", JSON, 400),
        ("text", '{"text": 3}', JSON, 400),
        ("text", '{"text": "\\ud800"}', JSON, 200),
        ("text", '{"text": "a", "layer": 2}', JSON, 400),
        ("doa", json.dumps({"concept": "a" * 1001}), JSON, 400),
        ("shading", '{"id": -1}', JSON, 400),
        ("other", "{}", JSON, 404),
    ],
    ids=range(11),
)
def test_a_bad_question_gets_a_short_refusal(route, body, headers, status, address):
    found, message, _ = send(address, f"/ask/{route}", body, headers)
    assert found == status and (status == 200 or len(message) < 80)


def test_slow_requests_are_ended(finished_run, monkeypatch, no_figures):
    monkeypatch.setattr(server, "SECONDS", 0.2)
    released = threading.Event()
    begun = []
    monkeypatch.setitem(routes.ROUTES, "slow", lambda *_: begun.append(released.wait()) or "late")
    with explorer(finished_run) as address:
        try:
            status, message, _ = send(address, "/ask/slow", "{}", JSON)
            assert status == 503 and "Ask it again" in message
            status, message, _ = send(address, "/ask/text", '{"text": "a"}', JSON)
            assert status == 503 and "an earlier question" in message
        finally:
            released.set()
        assert (ask(address, "slow"), begun) == ("late", [True])
        assert send(address, "/ask/text", "{", JSON | {"Content-Length": "9"})[0] == 503
        with socket.create_connection(("127.0.0.1", urlsplit(address).port), 60) as stalled:
            stalled.sendall(b"GET / HTTP/1.1\r\nHost: loc")
            assert stalled.recv(1) == b""


def test_typed_texts_are_preprocessed_as_the_corpus_was(tiny, tmp_path, cli, no_figures):
    db = sweep(tiny, small_corpus(9), tmp_path / "run.duckdb", preprocess="html:unescape")
    assert "was made with --preprocess" in cli("explore", db, "--port", 0)[2]
    with explorer(db, preprocess="html:unescape") as address:
        assert ask(address, "text", text="a &amp; b")["text"] == "a & b"


def test_the_runs_own_texts_are_not_preprocessed_twice(tiny, tmp_path, no_figures):
    def body(line):
        return line.split("|")[1]

    lines = [f"sender|{text}" for text in small_corpus(9)]
    db = sweep(tiny, lines, tmp_path / "run.duckdb", preprocess=body)
    with explorer(db, preprocess=body) as address:
        assert ask(address, "text", text="sender|the river")["text"] == "the river"


def test_a_busy_port_is_a_short_message(finished_run, address, cli):
    status, _, error = cli("explore", finished_run, "--port", urlsplit(address).port)
    assert status == 2
    assert "Choose another with --port" in error


def test_a_label_with_half_a_surrogate_pair_is_refused_like_any_other(
    classifier, tmp_path, no_figures
):
    db = sweep(classifier.folder, small_corpus(9), tmp_path / "run.duckdb")
    question = json.dumps({"text": "the river", "label": "\ud800"})
    with explorer(db) as address:
        status, message, _ = send(address, "/ask/why", question, JSON)
    assert status == 400 and 'has no class "\ufffd"' in message
