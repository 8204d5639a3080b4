"""Scratch folders: a killed process's are removed, and a living one's and a user's never are."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from unitgloss.common.files import atomic
from unitgloss.common.folders import publishing
from unitgloss.common.scratch import LOCK, PREFIX, STALE_SECONDS, remove_abandoned, scratch_folder

WRITER = """
import pathlib, sys
from unitgloss.common.scratch import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "half").write_text("written")
    print(folder, flush=True)
    sys.stdin.read()
"""


@contextmanager
def writer(parent):
    """Another process at work in a scratch folder, which is killed at the end of the block."""
    command = [sys.executable, "-c", WRITER, parent]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield
        process.kill()


def age(folder):
    then = time.time() - STALE_SECONDS - 60
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (then, then))


def write_file(folder):
    with atomic(folder / "result") as draft:
        draft.write_text("whole")


def write_report(folder):
    with publishing(folder, "report") as draft:
        (draft / "result").write_text("whole")


@pytest.mark.parametrize("write", [write_file, write_report])
def test_the_next_write_removes_a_folder_once_its_process_is_killed(write, tmp_path):
    with writer(tmp_path):
        [folder] = tmp_path.iterdir()
        age(folder)
        write(tmp_path)
        assert len(list(folder.rglob("half"))) == 1
    assert folder.exists()
    write(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} - {".unitgloss-report"} == {"result"}


def test_a_process_keeps_its_own_other_folders(tmp_path):
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path):
        assert first.is_dir()
    assert list(tmp_path.iterdir()) == []


def test_another_machines_folder_and_a_released_reports_go_only_when_stale(tmp_path):
    folders = [tmp_path / ".unitgloss-report.abcd_123", tmp_path / f"{PREFIX}abcd_123"]
    for folder in folders:
        folder.mkdir()
    (folders[1] / LOCK).write_text("another machine")
    remove_abandoned(tmp_path)
    assert sorted(tmp_path.iterdir()) == folders
    age(tmp_path)
    remove_abandoned(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_users_files_stay_whatever_their_names(tmp_path):
    for name in (".result.abcd_123", f"{PREFIX}my notes", "linked"):
        (tmp_path / name / "content").mkdir(parents=True)
    (tmp_path / f"{PREFIX}abcd_123").symlink_to("linked")
    (tmp_path / f"{PREFIX}abcd_456").write_text("mine")
    age(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    remove_abandoned(tmp_path)
    assert sorted(tmp_path.rglob("*")) == before
