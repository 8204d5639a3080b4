"""Shards that are reduced apart and then merged give what all the activations give."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import query, small_corpus
from unitgloss.analysis import matrices, reductions
from unitgloss.analysis.database import Database
from unitgloss.jobs import sweep
from unitgloss.jobs.alignment import sweep as sweep_stage

UNITS = pa.table({"depth": [0] * 5, "unit": range(5)})


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with Database.create(tmp_path_factory.mktemp("reductions") / "run.duckdb") as draft:
        yield draft


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 12))
def test_merged_shards_equal_numpy(database, seed, count, top_k):
    rng = np.random.default_rng(seed)
    values = np.float32(
        [
            rng.normal(size=count),
            rng.choice([-1, -0.0, 0, 2], count),  # ties
            rng.choice([np.nan, np.inf, -np.inf, 1, 2, 3], count),
            1000 + rng.normal(size=count) / 1000,  # plain sums of squares would lose its variance
            np.full(count, np.nan),
        ]
    )
    lengths = rng.integers(1, 500, count)
    database.run_sql("DELETE FROM _sums; DELETE FROM _extremes")
    for shard in np.array_split(rng.permutation(count), min(count, 4)):
        texts = pa.table({"text_id": shard, "length": lengths[shard]})
        for table, rows in reductions.reduce(UNITS, texts, values[:, shard], top_k).items():
            database.append(table, pa.table(rows))
        if rng.random() < 0.3:
            reductions.merge(database)
    reductions.merge(database)

    extremes = "SELECT text_id FROM _extremes WHERE (unit, sign) = (?, ?) ORDER BY 1"
    for sums, row in zip(
        database.query("FROM _sums ORDER BY unit").to_pylist(), values, strict=True
    ):
        known = np.flatnonzero(np.isfinite(row))
        assert (sums["texts"], sums["known"]) == (count, len(known))
        for sign in (1, -1):
            best = known[np.argsort(-sign * row[known], kind="stable")[:top_k]]
            assert database.query(extremes, sums["unit"], sign)[0].to_pylist() == sorted(best)
        if len(known):
            moments = len(known) * np.cov(row[known], lengths[known], bias=True)
            found = [sums[name] for name in ("mean", "squares", "products", "length_squares")]
            expected = [row[known].mean(dtype=float), *moments[0], moments[1, 1]]
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_a_larger_k_is_found_in_the_stored_activations(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sweep_stage, "SHARDS_BETWEEN_MERGES", 1)
    monkeypatch.setattr(matrices, "ACTIVATIONS_AT_ONCE", 7000)
    monkeypatch.setattr(reductions, "VALUES_AT_ONCE", 4000)
    best = """
        SELECT layer, unit, text_id FROM activations
        QUALIFY row_number() OVER (PARTITION BY layer, unit ORDER BY activation DESC, text_id) <= ?
        ORDER BY ALL
    """
    for top_k, reads_again in ((5, False), (2, False), (4, False), (9, True)):
        db = sweep(tiny, small_corpus(1700), tmp_path / "run.duckdb", top_k=top_k)
        assert query(db, "SELECT layer, unit, text_id FROM top_texts ORDER BY ALL") == query(
            db, best, top_k
        )
        assert ("Reading the stored activations" in capsys.readouterr().err) == reads_again
