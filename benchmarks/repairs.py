"""Does removing the span that `why` ranks first repair an error more often than chance does?

python benchmarks/repairs.py run.duckdb

The run needs predictions, which `unitgloss shortcuts` makes. Each random error is tried without its
first span, without as many characters from random places, and without as many words. The spans are
those that `why` gives: it is only the ablation of units, most of its time, that is left out.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from unitgloss.analysis import open_run
from unitgloss.jobs.audit.attribution import explain_predictions
from unitgloss.jobs.audit.edits import cut, word_spans
from unitgloss.jobs.predictions import log_probabilities
from unitgloss.jobs.runs.live_model import open_live
from unitgloss.jobs.units import Units

ERRORS = """
    SELECT text_id, left(text, seen) AS text, class
    FROM _predictions JOIN _texts USING (text_id) JOIN _draws USING (text_id)
    WHERE class <> predicted ORDER BY draw LIMIT ?
"""


def removals(text, span, draws, rng):
    """The text without the span, and `draws` times without each kind of random one."""
    start, end, words = span["start"], span["end"], word_spans(text)
    count = len(word_spans(text[start:end]))
    offsets = rng.integers(len(text) - (end - start) + 1, size=draws)
    firsts = rng.integers(len(words) - count + 1, size=draws)
    spans = [(start, end), *((at, at + end - start) for at in offsets)]
    spans += [(words[first][0], words[first + count - 1][1]) for first in firsts]
    return [cut(text, [each]) for each in spans]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--errors", type=int, default=200)
    parser.add_argument("--draws", type=int, default=10, help="random spans of each kind, a text")
    arguments = parser.parse_args()
    rng, draws = np.random.default_rng(0), arguments.draws

    with open_run(arguments.file) as run, open_live(arguments.file, run.settings) as live:
        errors = run.sql(ERRORS, arguments.errors)
        if not len(errors):
            parser.error("that run has no errors: it needs labels, and `unitgloss shortcuts`")
        units = Units.of_run(run.sql, live.inference.model, live.layers)
        found = explain_predictions(live.inference, errors, units=replace(units, unit=np.empty(0)))
        spans = [each[0] for each in found["spans"].to_pylist()]
        texts = zip(errors["text"].to_pylist(), spans, strict=True)
        edited = [each for text, span in texts for each in removals(text, span, draws, rng)]
        predicted = log_probabilities(live.inference, edited).argmax(axis=1)

    repaired = predicted.reshape(len(errors), -1) == errors["class"].to_numpy()[:, None]
    best, characters, words = (x.mean(axis=1).sum() for x in np.split(repaired, [1, 1 + draws], 1))
    length = np.mean([span["end"] - span["start"] for span in spans])
    print(f"Of {len(errors)} errors, the first span ({length:.0f} characters) repairs {best:.0f}.")
    for kind, chance in (("characters", characters), ("words", words)):
        print(f"As many random {kind} repair {chance:.1f}: a ratio of {best / chance:.1f}.")


if __name__ == "__main__":
    main()
