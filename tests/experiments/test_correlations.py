"""The variants of the paper's two correlations, against NumPy, on made-up points."""

from importlib.resources import files
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from unitgloss.analysis.connection import query_tables

SEEN = 12  # characters of each text


@pytest.mark.parametrize("lowercase", [True, False])
def test_each_variant_equals_numpys(lowercase):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdeF%"), 20)) for _ in range(200)]
    seen = [text[:SEEN].lower() if lowercase else text[:SEEN] for text in texts]
    points = [
        (a + b, kind, int(rng.geometric(0.3)), int(rng.integers(50)) + extra, rng.normal())
        for a, b, (kind, extra) in product("abcdef%", "abcdef", [("morpheme", 50), ("word", 0)])
        if rng.random() < 0.7
    ]
    table = pa.table(list(zip(*points, strict=True)), ["concept", "kind", "units", "texts", "del"])
    sql = files("unitgloss.experiments").joinpath("correlations.sql").read_text()
    found = query_tables(
        sql.replace("_pearson", "corr"),
        {},
        frequency=table.drop_columns("del"),
        loss_effect=table,
        _texts=pa.table({"text": texts, "seen": [SEEN] * len(texts)}),
        run=pa.table({"key": ["lowercase"], "value": [str(lowercase).lower()]}),
    )

    def most(some, column):
        return sorted(some, key=lambda point: (-point[column], *point[:2]))

    def substrings(some):
        return [(*point[:3], sum(point[0] in text for text in seen), np.nan) for point in some]

    spellings = {}
    for point in points:  # a morpheme comes before its word
        spellings.setdefault(point[0], []).append(point)
    merged = [(*ps[0][:2], sum(p[2] for p in ps), *ps[0][3:]) for ps in spellings.values()]
    variants = [points, substrings(points), most(points, 2)[:30], merged]
    variants += [most(substrings(merged), 2)[:30], most(points, 2)[5:], most(points, 3)[5:]]
    expected = [[len(x), *np.corrcoef(np.array([p[2:] for p in x]).T)[0, 1:]] for x in variants]
    np.testing.assert_allclose(found.drop_columns("variant").to_pandas(), expected, atol=1e-9)
