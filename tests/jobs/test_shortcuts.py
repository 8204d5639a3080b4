"""Finding shortcuts, the user's own concepts, and `why`, on small trained models."""

import json
import re
import shutil
from collections import Counter
from functools import partial
from signal import SIGKILL

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import marked_classifier
from classifier import LastState
from forks import run_forked
from interrupt import signal_at
from marked_classifier import CLASSES, MARKER, OPTIONS
from support import ALPHABET, query
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.jobs import explain, shortcuts, why
from unitgloss.jobs.audit import attribution, trials


def rows_of(db, sql, *parameters):
    with open_run(db) as run:
        return run.sql(sql, *parameters).to_pylist()


def means_of(db):
    rows = query(db, "SELECT depth, unit, mean_activation FROM units JOIN layers USING (layer)")
    return {(depth, unit): mean for depth, unit, mean in rows}


def tidy(text):
    return " ".join(text.split())


def occurs(concept, kind, text):
    edge = "" if kind == "morpheme" else r"(?!(?<=\w)\w)"
    return bool(re.search(edge + re.escape(concept) + edge, text))


@pytest.fixture
def copy(audited, tmp_path):
    return shutil.copy(audited.db, audited.db.with_name(f"{tmp_path.name}.duckdb"))


def test_a_planted_marker_ranks_first(audited):
    first, *others = rows_of(audited.db, "FROM shortcuts")
    assert (first["rank"], first["string"], first["label"], first["share"]) == (1, MARKER, "sea", 1)
    assert first["insertion_low"] > 0.5 > 0.1 > first["insertion_control"]
    assert first["undone_low"] > first["undone_control"]
    assert not any("via" in row["string"] or "newsdesk" in row["string"] for row in others)


def test_a_model_trained_without_the_marker_does_not_list_it(audited, tmp_path):
    """Though the corpus has it, as tied to its class as ever."""
    model = marked_classifier.train(tmp_path / "model", marked=False)
    db = explain(model.folder, audited.corpus, tmp_path / "run.duckdb", parser="ngram", top_k=1)
    strings = shortcuts(db, **OPTIONS | {"errors": 0})["string"].to_pylist()
    assert query(db, "SELECT name FROM _cues WHERE cue_id = 0") == [(MARKER,)]
    assert strings
    assert set(strings) <= set(" ".join(marked_classifier.TOPICS).split())


def test_without_labels_the_predicted_classes_stand_in(audited, tmp_path, cli):
    texts = [text for text, _ in marked_classifier.rows(200, marked=True, seed=2)]
    db = explain(audited.model.folder, texts, tmp_path / "run.duckdb", parser="ngram", top_k=1)
    status, out, _ = cli("shortcuts", db, "--texts=30", "--top=2")
    assert status == 0
    assert "predicted class" in out
    assert "Accuracy" not in out
    assert "you can decide which are spurious" in out
    assert (MARKER, "sea") in query(db, "SELECT string, label FROM shortcuts")
    assert query(db, "FROM accuracy") == query(db, "FROM explanations") == []


def test_accuracy_and_confusion_by_split_equal_pytorchs(audited, cli):
    texts = query(audited.db, "SELECT split, label, text FROM texts")
    expected = Counter(
        (split, label, CLASSES[audited.model.run(text)[1].argmax()]) for split, label, text in texts
    )
    assert {row[:3]: row[3] for row in query(audited.db, "FROM confusion")} == expected
    for row in rows_of(audited.db, "FROM accuracy"):
        wrong = sum(n for (s, a, p), n in expected.items() if s == row["split"] and a != p)
        assert (row["texts"], row["errors"]) == ({"test": 200, "dev": 400}[row["split"]], wrong)
        assert row["low"] < row["accuracy"] == pytest.approx(1 - wrong / row["texts"])
        assert f"Accuracy on {row['split']}: {row['accuracy']:.1%}" in cli("show", audited.db)[1]


def test_flips_and_their_intervals_equal_pytorchs(audited):
    def gives(text):
        return CLASSES[audited.model.run(text)[1].argmax()] == found["label"]

    for found in rows_of(audited.db, "FROM shortcuts LIMIT 2"):
        string, flips = found["string"], {"insertion": [], "removal": []}
        tried = "FROM _trials JOIN _cues USING (cue_id) JOIN texts USING (text_id) WHERE name = ?"
        for row in rows_of(audited.db, tried, string):
            text, start, end = row["text"].lower(), row["start"], row["end"]
            assert (string in text) == gives(text) == (not row["inserting"])
            if row["inserting"]:
                assert row["label"] != found["label"]
                pair = [tidy(f"{text[:start]} {x} {text[end:]}") for x in (string, row["filler"])]
                assert len(pair[0]) == len(pair[1])
                flips["insertion"].append([gives(each) for each in pair])
            else:
                kept = string if string in text[start:end] else ""
                assert end - start == len(string) + len(kept)
                pair = tidy(text.replace(string, "")), tidy(text[:start] + kept + text[end:])
                flips["removal"].append([not gives(each) for each in pair])
        for edit, pairs in flips.items():
            cue, control = np.array(pairs).T
            n = len(pairs)
            up, down = (
                (a & ~b).sum() / (n + 2) + 1 / (n + 2) for a, b in ((cue, control), (control, cue))
            )
            margin = 1.96 * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
            names = f"{edit}s", f"flips_on_{edit}", f"{edit}_control", f"{edit}_low", f"{edit}_high"
            expected = n, cue.mean(), control.mean(), up - down - margin, min(up - down + margin, 1)
            assert [found[name] for name in names] == pytest.approx(expected)


def test_the_texts_that_measure_a_string_did_not_choose_it(audited):
    shared = "SELECT text_id FROM _screened INTERSECT SELECT text_id FROM "
    assert query(audited.db, shared + "_trials") == query(audited.db, shared + "_undoings") == []


def test_what_ablation_undoes_equals_pytorchs(audited):
    [found], means = rows_of(audited.db, "FROM shortcuts LIMIT 1"), means_of(audited.db)
    depth = int(found["layer"].removeprefix("conv"))

    def lost(text, units):
        ablated = {(depth, unit): means[depth, unit] for unit in units}
        return CLASSES[audited.model.run(text, ablated)[1].argmax()] != found["label"]

    tried = """
        SELECT text, start, random_units FROM _undoings JOIN texts USING (text_id)
        LEFT JOIN _trials USING (cue_id, text_id, inserting) JOIN _cues USING (cue_id)
        WHERE name = ? AND inserting = ?
    """
    flipped = [
        (tidy(f"{text[:at]} {MARKER} {text[at:]}"), others)
        for text, at, others in query(audited.db, tried, MARKER, True)
    ]
    bystanders = [text for text, *_ in query(audited.db, tried, MARKER, False)]
    assert all(
        len(set(others) - set(found["units"])) == len(found["units"]) for _, others in flipped
    )
    assert [found["undone"], found["undone_control"], found["side_effect"]] == pytest.approx(
        [
            np.mean([lost(text, found["units"]) for text, _ in flipped]),
            np.mean([lost(text, others) for text, others in flipped]),
            np.mean([lost(text, found["units"]) for text in bystanders]),
        ]
    )


def test_own_concepts_are_scored_and_tried_beside_the_mined(audited, copy, tmp_path, cli):
    file = tmp_path / "concepts.csv"
    lines = [r"wire,,-VIA \w+-", "beast,goat,", "beast,Shark,", "absent,zebra,", "never,,q{3}"]
    file.write_text("\n".join(["name,string,regex", *lines]))
    status, out, _ = cli("shortcuts", copy, "--concepts", file, "--texts=30")
    assert status == 0
    assert 'No text has "absent"' in out
    found = {row["name"]: row for row in rows_of(copy, "FROM own_concepts")}
    texts = [text.lower() for (text,) in query(copy, "SELECT text FROM texts")]
    assert found["beast"]["texts"] == sum("goat" in x or "shark" in x for x in texts)
    assert (found["wire"]["rank"], found["wire"]["label"]) == (1, "sea")
    assert found["wire"]["undone"] > found["wire"]["undone_control"]
    assert [(found[x]["insertions"], found[x]["removals"]) for x in ("absent", "never")] == [
        (30, 0),
        (0, 0),
    ]
    assert query(copy, "FROM shortcuts") == query(audited.db, "FROM shortcuts")

    unit = "layer = 'conv0' AND unit = 3"
    activations = f"""
        SELECT _stratum(length), text ILIKE '%goat%' OR text ILIKE '%shark%', activation
        FROM activations JOIN texts USING (text_id) WHERE {unit} AND coalesce(label = ?, true)
    """
    scores = dict(
        query(copy, f"SELECT label, auc FROM own_evidence WHERE name = 'beast' AND {unit}")
    )
    assert set(scores) == {None, *CLASSES}
    for label in (None, "farm"):
        strata, has, values = np.array(query(copy, activations, label)).T
        mixed = [at for s in set(strata) if 0 < has[at := strata == s].mean() < 1]
        aucs = [roc_auc_score(has[at], values[at]) for at in mixed]
        pairs = [has[at].sum() * (1 - has[at]).sum() for at in mixed]
        assert scores[label] == pytest.approx(np.average(aucs, weights=pairs))

    (other := tmp_path / "other.txt").write_text("taxi\n")
    assert shortcuts(copy, concepts=other, texts=30)["name"].to_pylist() == ["taxi"]
    assert query(copy, "SELECT DISTINCT name FROM own_evidence") == [("taxi",)]


def test_a_few_texts_do_not_tie_a_concept_to_their_class(copy, tmp_path):
    """By chance they can share a label. These five are called "farm", but speak of the sea."""
    odd = "SELECT text FROM texts WHERE label = 'farm' AND text ~ '(?i).*(wave|shark|tide|coral).*'"
    texts = [text for (text,) in query(copy, f"{odd} ORDER BY text_id LIMIT 5")]
    (file := tmp_path / "a.csv").write_text("name,string\n" + "".join(f"odd,{x}\n" for x in texts))
    [found] = shortcuts(copy, concepts=file, texts=20).to_pylist()
    assert (found["texts"], found["label"]) == (5, "sea")


def test_a_changed_option_redoes_only_what_it_must_and_a_failure_resumes(
    audited, copy, monkeypatch, capsys
):
    assert len(shortcuts(copy, **OPTIONS | {"top": 1})) == 1
    assert "screen" not in capsys.readouterr().err
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(trials, "undo", lambda *_, **__: 1 / 0)
        shortcuts(copy, **OPTIONS)
    capsys.readouterr()
    shortcuts(copy, **OPTIONS)
    assert "measure" not in capsys.readouterr().err
    assert query(copy, "FROM shortcuts") == query(audited.db, "FROM shortcuts")


def test_an_audit_that_is_killed_inside_sql_is_shown_as_unfinished(copy, cli):
    before = partial(signal_at, "SIGKILL", "effects", 1)
    assert run_forked("shortcuts", copy, "--texts=5", "--top=1", before=before)[0] == -SIGKILL
    assert "unfinished, at effects" in cli("show", copy)[1]


def test_whys_effects_equal_pytorchs(audited, monkeypatch):
    text, means = f"A goat kicked {MARKER} young Ann", means_of(audited.db)

    def margin(text, ablated=None):
        logs = audited.model.run(text, ablated)[1]
        return logs[1] - logs[0]

    found = why(audited.db, text=f" {text}\n", label="FARM")
    assert (found.predicted, found.actual, found.rival) == ("sea", "farm", "farm")
    assert found.margin == pytest.approx(margin(text), abs=1e-4)
    assert (found.spans[0]["text"], found.spans[0]["predicted"]) == (MARKER, "farm")
    assert " ".join(x["text"] for x in sorted(found.spans, key=lambda x: x["start"])) == text
    for span in found.spans:
        without = margin(tidy(text[: span["start"]] + text[span["end"] :]))
        assert span["effect"] == pytest.approx(margin(text) - without, abs=1e-4)

    effects = {unit: margin(text) - margin(text, {unit: mean}) for unit, mean in means.items()}
    best = sorted(effects, key=effects.get, reverse=True)[:10]
    assert [(x["layer"], x["unit"]) for x in found.units] == [(f"conv{d}", u) for d, u in best]
    assert [x["effect"] for x in found.units] == pytest.approx(
        list(map(effects.get, best)), abs=1e-4
    )
    assert found.units[0]["text"] in MARKER
    for unit in found.units:
        assert unit["in_text"] == any(
            occurs(**each, text=text.lower()) for each in unit["concepts"]
        )

    monkeypatch.setattr(attribution, "MOST_ABLATIONS", 20)
    assert why(audited.db, text=text, label="farm").units[0]["unit"] == found.units[0]["unit"]


def test_why_takes_the_true_class_from_the_label_or_else_the_runner_up(audited, cli):
    stored = rows_of(audited.db, "FROM explanations JOIN texts USING (text_id)")
    assert Counter(row["split"] for row in stored) == {"dev": 2, "test": 2}
    with open_run(audited.db):  # it only reads
        status, out, _ = cli("why", audited.db, "--text-id", stored[0]["text_id"], "--json")
    found = json.loads(out)
    assert (status, found["rival"], found["actual"]) == (0, stored[0]["label"], stored[0]["label"])
    assert found["margin"] == pytest.approx(stored[0]["margin"], abs=1e-4)

    _, runner_up, first = audited.model.run("taxi 1984")[1].argsort()
    out = cli("why", audited.db, "--text", "taxi 1984")[1]
    assert f"The margin of {CLASSES[first]} over {CLASSES[runner_up]} is" in out
    assert "no concept occurs in the text" in out and "does not know" not in out
    spans = why(audited.db, text="taxi Москва").spans
    assert {span["text"]: span["unknown"] for span in spans}.get("Москва") == 1
    assert f"margin over {CLASSES[runner_up]} without it" in out
    assert (
        "not know 60% of this text's tokens" in cli("why", audited.db, "--text", "taxi Москва")[1]
    )


@pytest.mark.slow
def test_a_recurrent_classifier_on_a_corpus_with_a_stray_label_and_no_ties(tmp_path, capsys):
    torch.manual_seed(0)
    module, file = LastState(), tmp_path / "a.csv"
    folder = export_model(module, tmp_path / "model", alphabet=ALPHABET, lowercase=True)
    file.write_text("text,label\nthe river,0\nan old film,1\nthe stones,-1\n")
    db = explain(folder, file, tmp_path / "run.duckdb", parser="ngram", layers="all")
    assert len(shortcuts(db)) == 0
    assert 'the label "-1" names no class' in capsys.readouterr().err
    (file := tmp_path / "a.txt").write_text("river")
    assert shortcuts(db, concepts=file)["texts"].to_pylist() == [1]

    def margin(text):
        logits = module(torch.tensor([[ALPHABET.index(c) + 2 for c in text]]))[0].tolist()
        return logits[int(found.predicted)] - logits[int(found.rival)]

    found = why(db, text_id=0)
    assert found.margin == pytest.approx(margin("the river"), abs=1e-5)
    assert {unit["layer"] for unit in found.units} == {"lstm"}
    for span in found.spans:
        if rest := "the river".replace(span["text"], "").strip():
            assert span["effect"] == pytest.approx(found.margin - margin(rest), abs=1e-5)


def test_mistakes_are_refused(audited, finished_run):
    for function, file, options, message in [
        (why, audited.db, {}, "either --text-id or --text"),
        (why, audited.db, {"text_id": 600}, "ids are 0 to 599"),
        (why, audited.db, {"text": " "}, "no token"),
        (why, audited.db, {"text": "a", "label": "moon"}, "classes are farm, sea"),
        (why, finished_run, {"text": "a"}, "needs a classifier"),
        (shortcuts, audited.db, {"top": 0}, "--top must be at least 1"),
        (shortcuts, audited.db, {"concepts": "a.txt", "top": 5}, "Leave out --top"),
        (shortcuts, finished_run, {}, "needs a classifier"),
    ]:
        with pytest.raises(UserError, match=message):
            function(file, **options)
