"""Each query of docs/cookbook.md, in plain DuckDB, held to loops over the run's rows."""

import re
import sys
from collections import Counter
from statistics import fmean as mean

import duckdb
import numpy as np
import pytest

from support import ROOT, assert_same_rows, query, small_corpus
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.jobs import explain, validate

PAGE = (ROOT / "docs" / "cookbook.md").read_text("utf-8")
SETTING = re.search(r"```sql\n(.*?)```", PAGE, re.DOTALL)[1]
QUERIES = dict(re.findall(r"^## ([^\n]*)\n.*?```sql\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
UNIT, TEXT = ("conv1", 3), 7
ANSWERS = {}


class Rows:
    """A run in dictionaries. Activations and losses are from PyTorch."""

    def __init__(self, db, classifier):
        self.db = db
        self.texts, self.labels = zip(
            *self.of("text, label", "texts ORDER BY text_id"), strict=True
        )
        means, logs = zip(*map(classifier.run, self.texts), strict=True)
        self.losses = [-log[int(label)] for log, label in zip(logs, self.labels, strict=True)]
        columns = {
            (f"conv{depth}", unit): column
            for depth in range(2)
            for unit, column in enumerate(np.array([each[depth] for each in means]).T)
        }
        self.live = {unit: column for unit, column in columns.items() if np.ptp(column)}
        self.aligned, self.holders = {}, {}
        for layer, unit, *concept in self.of(
            "layer, unit, concept, kind", "alignments ORDER BY rank"
        ):
            self.aligned.setdefault((layer, unit), []).append(tuple(concept))
        for *concept, text in self.of(
            "concept, kind, text_id", "occurrences NATURAL JOIN concepts"
        ):
            self.holders.setdefault(tuple(concept), []).append(text)
        self.common = {c: texts for c, texts in sorted(self.holders.items()) if len(texts) >= 10}
        self.concept = self.aligned[UNIT][0][0]

    def of(self, columns, table):
        return query(self.db, f"SELECT {columns} FROM {table}")

    def concepts_in(self, text):
        return " | ".join(c[0] for c in self.aligned[UNIT] if text in self.holders.get(c, ()))

    def standardised(self):
        own = {unit: a for (layer, unit), a in self.live.items() if layer == UNIT[0]}
        return {unit: (a - a.mean()) / a.std() for unit, a in own.items()}


@pytest.fixture(scope="module")
def run(classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cookbook")
    texts = [f"{number} {text}" for number, text in enumerate(small_corpus(200))]
    labels = [0 if "river" in text else 1 + len(text) % 2 for text in texts]
    rows = [f"{text},{label}\n" for text, label in zip(texts, labels, strict=True)]
    (folder / "corpus.csv").write_text("text,label\n" + "".join(rows))
    db = explain(classifier.folder, folder / "corpus.csv", folder / "run.duckdb", parser="ngram")
    return Rows(validate(db, checks="ablation", texts=60), classifier)


def answers(question):
    return lambda function: ANSWERS.setdefault(question, function)


def top(rows, key=lambda row: row[-1]):
    return sorted(rows, key=lambda row: -key(row))[:10]


@answers("Which labels can I trust most?")
def trusted(run):
    rows = top(
        row
        for row in run.of("layer, unit, verdict, auc, auc_low", "evidence")
        if row[2] == "supported"
    )
    return [(*row[:2], " | ".join(c for c, _ in run.aligned[row[:2]]), row[3]) for row in rows]


@answers("Which units respond to a concept?")
def responding(run):
    ids = {
        number for number, name in run.of("concept_id, concept", "concepts") if name == run.concept
    }
    doas = {row[:2]: row[3] for row in run.of("*", "doa") if row[2] in ids}
    ranges = {unit: (a.mean(), a.max() - a.mean()) for unit, a in run.live.items()}
    return top((*unit, (doa - ranges[unit][0]) / ranges[unit][1]) for unit, doa in doas.items())


@answers("Which texts drive a unit, though they have none of its concepts?")
def missed(run):
    return top((run.texts[i], a) for i, a in enumerate(run.live[UNIT]) if not run.concepts_in(i))


@answers("Which texts have a unit's concept, and leave it quiet?")
def quiet(run):
    rows = [(run.texts[i], run.concepts_in(i), a) for i, a in enumerate(run.live[UNIT])]
    return top((row for row in rows if row[1]), lambda row: -row[2])


@answers("Which units are unusually active on one text?")
def unusual(run):
    return top((unit, z[TEXT]) for unit, z in run.standardised().items())


@answers("Which unit marks each class best?")
def marking(run):
    labels, units = np.array(run.labels), run.standardised()
    return [top((c, unit, z[labels == c].mean()) for unit, z in units.items())[0] for c in "012"]


@answers("Which units behave like this one?")
def alike(run):
    others = {unit: a for unit, a in run.live.items() if unit != UNIT}
    return top((*unit, np.corrcoef(a, run.live[UNIT])[0, 1]) for unit, a in others.items())


@answers("Which units mostly measure a text's length?")
def measuring(run):
    lengths = [len(text) for text in run.texts]
    rows = [(*unit, np.corrcoef(a, lengths)[0, 1]) for unit, a in run.live.items()]
    return top(rows, lambda row: abs(row[2]))


@answers("Where does each common concept first appear?")
def first_layers(run):
    layers = {}
    for (layer, _), concepts in run.aligned.items():
        for concept in concepts:
            layers.setdefault(concept, []).append(layer)
    return top((*concept, min(found), len(found)) for concept, found in sorted(layers.items()))


@answers("Which concepts give a class away?")
def telling(run):
    rows = []
    for concept, texts in run.common.items():
        counts = Counter(run.labels[text] for text in texts)
        label, count = min(counts.items(), key=lambda item: (-item[1], item[0]))
        rows.append((*concept, label, len(texts), count / len(texts)))
    return sorted(rows, key=lambda row: (-row[4], -row[3]))[:10]


@answers("On which concepts does the model do worst?")
def worst(run):
    losses = {c: [run.losses[text] for text in texts] for c, texts in run.common.items()}
    return top((*concept, len(each), mean(each)) for concept, each in losses.items())


@answers("Which units does the model rely on?")
def relied_on(run):
    columns = "layer, unit, contains, loss_change, random_loss_change, standard_error"
    rows = [
        (layer, unit, own - random, error)
        for layer, unit, contains, own, random, error in run.of(columns, "ablation")
        if contains and error is not None and own > random + 2 * error
    ]
    return top(rows, lambda row: row[2])


@pytest.mark.parametrize("question", sorted(QUERIES | ANSWERS))
def test_a_query_gives_the_answer_that_python_does(run, question):
    values = {"layer": UNIT[0], "unit": UNIT[1], "concept": run.concept, "text_id": TEXT}
    assert re.findall(r"VARIABLE (\w+)", SETTING) == list(values)
    with duckdb.connect(str(run.db), read_only=True) as connection:
        connection.execute(SETTING)
        for name, value in values.items():
            connection.execute(f"SET VARIABLE {name} = ?", [value])
        found = connection.execute(QUERIES[question]).fetchall()
    assert found
    assert_same_rows(found, ANSWERS[question](run))


def test_a_result_comes_as_arrow_or_as_pandas(run):
    sums = "SELECT layer, sum(unit) AS total FROM units WHERE unit < ? GROUP BY ALL ORDER BY ALL"
    with open_run(run.db) as opened:
        table, frame = opened.sql(sums, 7), opened.df(sums, 7)
        with pytest.raises(UserError, match="nowhere"):
            opened.df("FROM nowhere")
    expected = {"layer": ["conv0", "conv1"], "total": [15, 21]}
    assert table.to_pydict() == frame.to_dict("list") == expected
    assert frame["total"].dtype.kind in "if"  # a number, and not a Python Decimal


def test_without_pandas_a_frame_is_refused_with_the_mend(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with open_run(run.db) as opened, pytest.raises(UserError, match=r"install .*\[pandas\]"):
        opened.df("FROM layers")
