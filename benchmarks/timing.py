"""Timing contenders in turns, so that a change in the machine's speed affects all alike."""

import contextlib
import io
import subprocess
import sys
import time
from statistics import median


def seconds(function, *arguments, **options):
    with contextlib.redirect_stderr(io.StringIO()):
        started = time.perf_counter()
        function(*arguments, **options)
        return time.perf_counter() - started


def in_turns(contenders, runs):
    """`contenders` are functions by name, each of which returns its figures by name."""
    turns = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    return {
        name: {key: median(turn[name][key] for turn in turns) for key in figures}
        for name, figures in turns[0].items()
    }


def python_process(*arguments):
    """The seconds and peak memory of `python ARGUMENTS`. A small parent starts it, as a child's
    peak begins at its parent's size."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "usage = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, usage.ru_maxrss)"
    )
    command = [sys.executable, "-c", parent, sys.executable, *arguments]
    elapsed, kilobytes = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return {"seconds": float(elapsed), "megabytes": int(kilobytes) / 1000}
