"""Timing contenders in turns, so that a change in the machine's speed falls on all alike."""

import contextlib
import io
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
