"""Writing into a user's folder: only our own, unchanged files are replaced or removed."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unitgloss.common import UserError
from unitgloss.common.files import files_in
from unitgloss.common.folders import publishing
from unitgloss.common.scratch import scratch_folder
from unitgloss.jobs import explain, study


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(out, files, kind="report"):
    with publishing(out, kind) as draft:
        write(draft, files)


def contents(folder):
    return {name: file.read_text() for name, file in files_in(folder).items() if name[0] != "."}


FILES = st.dictionaries(st.sampled_from(["a", "b c", "d/e", "d/f/g"]), st.sampled_from("123"))


@given(st.lists(st.tuples(st.booleans(), FILES), max_size=6))
def test_a_user_never_loses_a_file_and_none_of_ours_goes_stale(steps):
    ours, theirs = {}, {}
    with scratch_folder() as out:
        for number, (by_user, files) in enumerate(steps):
            if by_user:
                write(out, edited := dict.fromkeys(files, f"mine {number}"))
                theirs |= edited
            elif files.keys() & theirs:
                with pytest.raises(UserError, match="would be overwritten"):
                    publish(out, files)
            else:
                publish(out, ours := files)
            assert contents(out) == ours | theirs


def test_a_failure_changes_nothing(tmp_path):
    publish(tmp_path, {"a": "old"})
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path, "report") as draft:
        write(draft, {"a": "new"})
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}
    assert len(list(tmp_path.iterdir())) == 2


def test_files_left_by_an_interrupted_move_are_still_ours(tmp_path, monkeypatch):
    def replace(self, target, original=Path.replace):
        original(self, target)
        if target.name in "abc":
            raise KeyboardInterrupt

    publish(tmp_path, {"a": "1", "b": "1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        publish(tmp_path, dict.fromkeys("abc", "2"))
    publish(tmp_path, {"d": "3"})
    assert contents(tmp_path) == {"d": "3"}


def test_a_released_manifest_is_read_but_not_followed_out_of_the_folder(tmp_path):
    out = tmp_path / "out"
    write(out, {"index.html": "old", "data/old.js": "old", "../outside": "mine"})
    (out / ".unitgloss-report").write_text("index.html\ndata/old.js\n../outside\n\n")
    publish(out, {"index.html": "new"})
    assert sorted(file.name for file in out.iterdir()) == [".unitgloss-report", "index.html"]
    assert (tmp_path / "outside").read_text() == "mine"


def test_a_released_repositorys_folders_are_replaced_and_a_users_is_refused_at_once(tmp_path):
    write(tmp_path, {"old/1/model.onnx": "old", "kept/config": "old", "mine/2/model.onnx": "mine"})
    (tmp_path / ".unitgloss-repository").write_text("old\nkept\n.\n..\n")
    with pytest.raises(UserError, match="mine would"), publishing(tmp_path, "repository", ["mine"]):
        pytest.fail("the work began")
    with publishing(tmp_path, "repository", ["kept"]) as draft:
        write(draft, {"kept/config": "new"})
    assert contents(tmp_path) == {"kept/config": "new", "mine/2/model.onnx": "mine"}
    assert not (tmp_path / "old").exists()


@pytest.mark.parametrize("name", ["link", "file/below", "folder"])
def test_a_link_a_file_or_a_folder_in_the_way_is_refused(name, tmp_path):
    write(tmp_path, {"file": "mine", "folder/file": "mine"})
    (tmp_path / "link").symlink_to("nowhere")
    with pytest.raises(UserError, match="would be overwritten"):
        publish(tmp_path, {"a": "new", name: "new"})
    assert contents(tmp_path) == {"file": "mine", "folder/file": "mine"}


def test_two_kinds_share_a_folder(tmp_path):
    publish(tmp_path, {"a": "1"})
    publish(tmp_path, {"b": "2"}, "studies")
    assert contents(tmp_path) == {"a": "1", "b": "2"}


def test_study_keeps_a_users_csv_and_takes_over_an_unlisted_one_of_its_own(
    finished_run, tmp_path, cli
):
    db, out = shutil.copy(finished_run, tmp_path), tmp_path / "out"
    write(out, mine := {"frequency.csv": "word,count\n"})
    status, _, error = cli("study", db, "frequency", "granularity", "--out", out)
    assert status == 2
    assert "frequency.csv would be overwritten" in error
    assert contents(out) == mine

    assert "not of this run: frequency.csv" in cli("study", db, "granularity", "--out", out)[2]
    (out / ".unitgloss-studies").unlink()  # as version 0.1.0 left the folder
    assert cli("study", db, "granularity", "--out", out)[0] == 0
    assert "granularity.csv" in (out / ".unitgloss-studies").read_text()


def test_study_leaves_no_csv_of_concepts_that_were_replaced(tiny, corpus, finished_run, tmp_path):
    db, out = shutil.copy(finished_run, tmp_path), tmp_path / "out"
    study(db, ["frequency", "pmi_alignments"], out=out, model=tiny)
    study(db, "granularity", out=out)
    before = contents(out)
    assert sorted(before) == ["frequency.csv", "granularity.csv", "pmi_alignments.csv"]

    explain(tiny, corpus, db, parser="ngram", top_k=2)
    study(db, "granularity", out=out)
    study(db, ["frequency", "granularity"], out=tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")
    assert contents(out)["frequency.csv"] != before["frequency.csv"]
