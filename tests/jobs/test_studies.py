"""Each study, held to loops over NumPy and SciPy. They take the run's candidates as given."""

import re
import shutil
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean as mean

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.distance import pdist
from scipy.special import log_softmax
from scipy.stats import pearsonr

from support import ALPHABET, assert_same_rows, cnn_file, query, small_corpus, tiny_weights
from unitgloss.analysis.database import Database
from unitgloss.export import export_model
from unitgloss.jobs import explain, study
from unitgloss.jobs.engine.job import Job
from unitgloss.jobs.engine.runner import update
from unitgloss.jobs.studies.stages import INCLUSION
from unitgloss.serving.model import load_model

K, M, MAX_LENGTH = 4, 5, 48
EMBEDDING, *CONVOLUTIONS = tiny_weights()
CONVOLUTIONS[0][1][0] = -100  # a dead unit
HEAD = np.random.default_rng(0).normal(size=(10, 3))
TEXTS = small_corpus(60)
SEEN = [text[:MAX_LENGTH].lower() for text in TEXTS]
LABELS = [index % 3 for index in range(len(TEXTS))]
LAYERS = {"conv0": 6, "conv1": 10}
LAST = "conv1"


@cache
def forward(text):
    """Each layer's means. "?" is not in the alphabet."""
    x, means = EMBEDDING[[ALPHABET.find(character) + 2 for character in text]].T, {}
    for layer, (weight, bias, padding) in zip(LAYERS, CONVOLUTIONS, strict=True):
        padded = np.pad(x, ((0, 0), (padding, padding)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2], axis=1)
        x = np.maximum(np.einsum("oiw,ipw->op", weight, windows) + bias[:, None], 0)
        means[layer] = x.mean(axis=1)
    return means


def a(unit, text):
    return forward(text)[unit[0]][unit[1]]


def loss(text, label):
    return -log_softmax(forward(text)[LAST] @ HEAD)[label]


@cache
def occluded(text, concept, kind):
    before = r"(?<!\w)" if kind != "morpheme" and concept[0].isalnum() else ""
    after = r"(?!\w)" if kind != "morpheme" and concept[-1].isalnum() else ""
    characters = list(text)
    for match in re.finditer(f"(?={before}{re.escape(concept)}{after})", text):
        characters[match.start() : match.start() + len(concept)] = "?" * len(concept)
    return "".join(characters)


def contains(text, concept, kind):
    return occluded(text, concept, kind) != text


@cache
def replicated(concept):
    length = round(mean(map(len, SEEN)))
    return (f"{concept} " * length)[:length]


def words_of(concept, kind):
    return re.findall(r"\w+|\S", concept) if kind == "phrase" else [concept]


@cache
def top_texts(unit):
    return sorted(SEEN, key=lambda text: -a(unit, text))[:K]


def selectivity(unit, concepts, positives):
    values = [a(unit, text) for text in SEEN]
    negatives = [a(unit, s) for s in SEEN if not any(contains(s, *each) for each in concepts)]
    if not negatives or not positives:
        return None
    return (mean(a(unit, text) for text in positives) - mean(negatives)) / np.ptp(values)


def containing(texts, *concepts):
    return [text for text in texts if any(contains(text, *each) for each in concepts)]


def pmi(unit, concept):
    p_uc = len(containing(top_texts(unit), concept)) / K
    p_u, p_c = K / len(SEEN), len(containing(SEEN, concept)) / len(SEEN)
    return np.log(p_uc / (p_u * p_c))


def occlusion(unit, concept):
    texts = containing(top_texts(unit), concept)
    return sum(a(unit, text) - a(unit, occluded(text, *concept)) for text in texts) / K


SCORES = {
    "doa": lambda unit, concept: a(unit, replicated(concept[0])),
    "inclusion": lambda unit, concept: selectivity(unit, [concept], containing(SEEN, concept)),
    "occlusion": occlusion,
    "pmi": pmi,
    "single": lambda unit, concept: a(unit, concept[0]),
}


def best(values, m):
    """Values that differ only by rounding tie."""
    return sorted(values, key=lambda each: (-round(values[each], 9), len(each[0]), each[0]))[:m]


def commonest(counts):
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    rng = np.random.default_rng(0)
    words = sorted({word for text in SEEN for word in re.findall(r"[a-z]{2,}", text)} - {"river"})
    found = {word: rng.normal(size=4) for word in words}
    file = tmp_path_factory.mktemp("vectors") / "glove.txt"
    file.write_text("".join(f"{word} {' '.join(map(str, v))}\n" for word, v in found.items()))

    def vector(concept):
        known = [found[word] for word in words_of(*concept) if word in found]
        return np.mean(known, axis=0) if known else None

    return file, vector


@pytest.fixture(scope="module")
def db(tmp_path_factory, vectors):
    folder = tmp_path_factory.mktemp("studies")
    network = onnx.load(cnn_file(folder / "cnn.onnx", EMBEDDING, *CONVOLUTIONS))
    network.graph.initializer.extend(
        [
            numpy_helper.from_array(np.float32(HEAD), "head"),
            numpy_helper.from_array(np.array([2]), "axis"),
        ]
    )
    network.graph.node.extend(
        [
            helper.make_node("ReduceMean", ["x2", "axis"], ["pooled"], keepdims=0),
            helper.make_node("MatMul", ["pooled", "head"], ["scores"]),
        ]
    )
    network.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["b", 3])
    )
    onnx.save(network, folder / "cnn.onnx")
    model = export_model(
        folder / "cnn.onnx",
        folder / "cnn",
        alphabet=ALPHABET,
        lowercase=True,
        max_length=MAX_LENGTH,
    )
    rows = "".join(f"{label},{text}\n" for label, text in zip(LABELS, TEXTS, strict=True))
    (folder / "corpus.csv").write_text("label,text\n" + rows)
    db = explain(model, folder / "corpus.csv", folder / "run.duckdb", top_k=K, top_m=M)
    study(db, vectors=vectors[0])
    return db


@pytest.fixture(scope="module")
def check(db):
    return lambda view, expected: assert_same_rows(query(db, f"FROM {view}"), list(expected), view)


def concepts_by_unit(db, table):
    found = {}
    for layer, unit, *concept in query(
        db, f"SELECT layer, unit, concept, kind FROM {table} ORDER BY ALL"
    ):
        found.setdefault((layer, unit), []).append(tuple(concept))
    return found


@pytest.fixture(scope="module")
def aligned(db):
    return concepts_by_unit(db, "alignments")


@pytest.fixture(scope="module")
def counts(aligned):
    """For each layer, its concepts' numbers of units."""
    return {
        layer: Counter(each for unit in aligned if unit[0] == layer for each in aligned[unit])
        for layer in LAYERS
    }


@pytest.fixture(scope="module")
def scores(db):
    """score -> unit -> candidate -> value, where there is one."""
    found = {score: {} for score in SCORES}
    for unit, candidates in concepts_by_unit(db, "doa JOIN concepts USING (concept_id)").items():
        longest_first = sorted(candidates, key=lambda each: (len(each[0]), each[0]), reverse=True)
        distinct = {replicated(each[0]): each for each in longest_first}.values()
        for score, measure in SCORES.items():
            values = {c: measure(unit, c) for c in (distinct if score == "doa" else candidates)}
            found[score][unit] = {c: value for c, value in values.items() if value is not None}
    return found


def test_concepts_per_layer(check, counts):
    assert len(counts[LAST]) > 30
    check(
        "concepts_per_layer",
        (
            (layer, rank, *concept, units)
            for layer in LAYERS
            for rank, (concept, units) in enumerate(commonest(counts[layer])[:30], 1)
        ),
    )


def test_granularity(check, counts):
    def row(layer):
        sizes = [
            0 if c[1] == "morpheme" else min(len(words_of(*c)), 6) for c in counts[layer].elements()
        ]
        return layer, *np.bincount(sizes, minlength=7)

    check("granularity", map(row, LAYERS))


def test_unique_concepts(check, counts):
    check("unique_concepts", ((x, LAYERS[x], counts[x].total(), len(counts[x])) for x in LAYERS))


def test_concepts_across_layers(check, counts):
    top = enumerate(commonest(sum(counts.values(), Counter()))[:30], 1)
    check("concepts_across_layers", ((n, *c, x, counts[x][c]) for n, (c, _) in top for x in LAYERS))


def test_selectivity_by_m(check, scores):
    def selectivities(unit, m):
        concepts = best(scores["doa"][unit], m)
        strings = [concept for concept, _ in concepts]
        positives = list(map(replicated, strings)), strings, containing(SEEN, *concepts), SEEN
        return [selectivity(unit, concepts, texts) for texts in positives]

    def row(layer, m):
        values = [selectivities(unit, m) for unit in scores["doa"] if unit[0] == layer]
        return layer, m, *np.nanmean(np.array(values, float), axis=0)

    check("selectivity_by_m", (row(layer, m) for layer in LAYERS for m in (1, 3, 5, 10)))


def test_interpretable_share(check, scores):
    def row(layer):
        passed = [
            max(doa.values()) > max(a(unit, text) for text in SEEN)
            for unit, doa in scores["doa"].items()
            if unit[0] == layer
        ]
        return layer, len(passed), sum(passed), np.mean(passed)

    assert row("conv0")[1] == 5
    check("interpretable_share", map(row, LAYERS))


def test_frequency(check, counts):
    rows = [(*c, units, len(containing(SEEN, c))) for c, units in commonest(counts[LAST])]
    check("frequency", rows)
    check("frequency_correlation", [(len(rows), pearsonr(*list(zip(*rows, strict=True))[2:])[0])])


def rises_in_loss(concept):
    pairs = zip(SEEN, LABELS, strict=True)
    return [loss(occluded(text, *concept), label) - loss(text, label) for text, label in pairs]


def test_loss_effect(check, counts):
    rows = [
        (*c, units, *[len(containing(SEEN, c))] * 2, mean(rises_in_loss(c)))
        for c, units in commonest(counts[LAST])
    ]
    check("loss_effect", rows)
    r = pearsonr([row[2] for row in rows], [row[-1] for row in rows])[0]
    check("loss_correlation", [(len(rows), r)])


def test_a_sample_of_texts_stands_for_all_that_contain_the_concept(db, tmp_path):
    order = [text_id for (text_id,) in query(db, "SELECT text_id FROM _draws ORDER BY draw")]
    copy = shutil.copy(db, tmp_path)
    for row in study(copy, "loss_effect", sample=3, model=db.with_name("cnn"))[
        "loss_effect"
    ].to_pylist():
        concept = row["concept"], row["kind"]
        rises = [rises_in_loss(concept)[i] for i in order if contains(SEEN[i], *concept)]
        assert row["sampled"] == min(3, len(rises))
        assert row["del"] == pytest.approx(mean(rises[:3]) * len(rises) / len(SEEN), abs=1e-5)


def test_a_translators_loss_effect_is_over_the_texts_that_have_a_target(db, tmp_path):
    classifier = load_model(db.with_name("cnn"))
    network = classifier.stored_graph()
    nodes = [
        helper.make_node("Cast", ["target"], ["target_ids"], to=TensorProto.FLOAT),
        helper.make_node("Constant", [], ["second"], value_ints=[1]),
        helper.make_node("ReduceMean", ["target_ids", "second"], ["mean_id"], keepdims=0),
        helper.make_node("ReduceMean", ["logits", "second"], ["mean_logit"], keepdims=0),
        helper.make_node("Mul", ["mean_id", "mean_logit"], ["loss"]),
    ]
    network.graph.node.extend(nodes)
    network.graph.input.append(
        helper.make_tensor_value_info("target", TensorProto.INT64, ["batch", "m"])
    )
    network.graph.output.append(helper.make_tensor_value_info("loss", TensorProto.FLOAT, ["batch"]))
    replace(
        classifier,
        graph_bytes=network.SerializeToString(),
        task_outputs=("loss",),
        target_tokenizer=classifier.tokenizer,
    ).save(tmp_path / "translator")

    def loss(source, target):
        return (forward(source)[LAST] @ HEAD).mean() * mean(ALPHABET.find(c) + 2 for c in target)

    pairs = list(zip(SEEN[:8], map(str.strip, SEEN[8:16]), strict=True))
    (tmp_path / "en").write_text("\n".join(["no target", *TEXTS[:8]]))
    (tmp_path / "de").write_text("\n".join(["", *SEEN[8:16]]))
    run = explain(
        tmp_path / "translator", tmp_path / "en", tmp_path / "run.duckdb", targets=tmp_path / "de"
    )
    rows = study(run, "loss_effect")["loss_effect"].to_pylist()
    assert rows
    for row in rows:
        rises = (loss(occluded(s, row["concept"], row["kind"]), t) - loss(s, t) for s, t in pairs)
        assert row["del"] == pytest.approx(mean(rises), abs=1e-4)


def test_clusters(check, counts, vectors):
    vector = vectors[1]
    leaves = [c for c, _ in commonest(counts[LAST])[:30] if vector(c) is not None]
    members, merges = {node: [node] for node in range(len(leaves))}, []

    def distance(pair):
        centroids = [np.mean([vector(leaves[i]) for i in members[node]], axis=0) for node in pair]
        return pdist(centroids)[0]

    for node in range(len(leaves), 2 * len(leaves) - 1):
        pair = min(combinations(members, 2), key=distance)
        merges.append((node, None, None, None, *pair, distance(pair)))
        members[node] = members.pop(pair[0]) + members.pop(pair[1])
        merges[-1] += (len(members[node]),)
    [order] = members.values()
    rows = [(i, *leaf, order.index(i), None, None, None, 1) for i, leaf in enumerate(leaves)]
    check("clusters", rows + merges)


def test_co_occurrence(check, counts, aligned):
    top = [concept for concept, _ in commonest(counts[LAST])[:30]]
    has = np.array([[c in aligned[unit] for c in top] for unit in aligned if unit[0] == LAST], int)
    check("co_occurrence", ((*top[i], *top[j], n) for (i, j), n in np.ndenumerate(has.T @ has)))


def test_concept_distance(check, aligned, vectors):
    def row(layer):
        units = (map(vectors[1], aligned[unit]) for unit in aligned if unit[0] == layer)
        known = ([vector for vector in each if vector is not None] for each in units)
        distances = [pdist(each).mean() for each in known if len(each) > 1]
        return layer, len(distances), mean(distances)

    check("concept_distance", map(row, LAYERS))


def test_vector_coverage(check, counts, vectors):
    rows = [(x, len(counts[x]), sum(vectors[1](c) is None for c in counts[x])) for x in LAYERS]
    assert rows[-1][-1] > 0
    check("vector_coverage", rows)


@pytest.mark.parametrize("score", ["pmi", "occlusion", "inclusion", "single"])
def test_score_and_its_alignments(db, scores, score):
    rows = query(
        db,
        """SELECT layer, unit, concept, kind, value FROM scores JOIN concepts USING (concept_id)
        WHERE score = ? AND value IS NOT NULL ORDER BY ALL""",
        score,
    )
    expected = scores[score]
    assert_same_rows(rows, [(*u, *c, value) for u in expected for c, value in expected[u].items()])
    assert_same_rows(
        query(db, f"SELECT * EXCLUDE (concept_id) FROM {score}_alignments"),
        [
            (*unit, rank, *concept, values[concept])
            for unit, values in expected.items()
            for rank, concept in enumerate(best(values, M), 1)
        ],
    )


def test_occlusion_can_take_a_sample_of_each_layers_units(db, tmp_path):
    copy = shutil.copy(db, tmp_path)
    study(copy, "occlusion_alignments", sample_units=2, model=db.with_name("cnn"))
    units = query(copy, "SELECT DISTINCT layer, unit FROM occlusion_alignments")
    assert Counter(layer for layer, _ in units) == dict.fromkeys(LAYERS, 2)
    whole = [row for row in query(db, "FROM occlusion_alignments") if row[:2] in units]
    assert_same_rows(query(copy, "FROM occlusion_alignments"), whole)


def test_inclusion_leaves_out_activations_that_are_not_finite(db, tmp_path):
    copy = shutil.copy(db, tmp_path)
    with Database(Path(copy)) as database:
        database.execute("UPDATE _activations SET activation = NULL WHERE cell % 3 = 0")
        update(Job(database), [INCLUSION], afresh=True)
    joined = """
        SELECT
            layer, unit, concept_id,
            avg(activation) FILTER (has), avg(activation) FILTER (has IS NULL)
        FROM doa JOIN activations USING (layer, unit)
        LEFT JOIN (SELECT *, true AS has FROM _all_occurrences) USING (concept_id, text_id)
        GROUP BY ALL ORDER BY ALL
    """
    assert_same_rows(query(copy, "FROM _split_means ORDER BY ALL"), query(copy, joined))


def test_length_bias(check, scores):
    def row(score):
        units = scores[score].values()
        chosen = [concept for values in units for concept in best(values, M)]
        return (
            score,
            mean(len(concept) for concept, _ in chosen),
            mean(len(words_of(*concept)) for concept in chosen),
            mean(kind == "phrase" for _, kind in chosen),
            mean(
                pearsonr(list(values.values()), [len(c) for c, _ in values])[0] for values in units
            ),
        )

    check("length_bias", map(row, SCORES))
