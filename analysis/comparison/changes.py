"""The concepts, and the terms of glosses, that units have in one run and in another."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...common.options import flag_of
from ..connection import query_tables
from ..run import Run
from ..scripts import script


class Vocabulary(NamedTuple):
    stage: str  # which finds them
    layers: str  # the table of the layers that have them
    query: str  # for layer, unit, kind and string
    settings: tuple[str, ...] = ()  # of a run, which change them as another model would


VOCABULARIES = {
    "concepts": Vocabulary(
        "alignments",
        "layers",
        "SELECT layer, unit, kind, concept AS string FROM alignments",
        ("layers", "units", "top_k", "top_m", "score", "repeats", "morphemes", "parser"),
    ),
    # The terms that a gloss leads with, unless they lower the unit. Later ones are often noise.
    "gloss_terms": Vocabulary(
        "glosses",
        "_gloss_layers",
        "SELECT layer, unit, kind, string FROM gloss_terms WHERE rank <= 3 AND weight > 0",
    ),
}


def other_causes(vocabulary: Vocabulary, earlier: Run, later: Run) -> list[str]:
    """How the runs differ, beyond their models, in what decides these."""

    def differs(key: str) -> bool:
        return (earlier.settings.get(key) or "") != (later.settings.get(key) or "")

    causes = [flag_of(key) for key in vocabulary.settings if differs(key)]
    builtin = all(run.settings.get("parser") == "builtin" for run in (earlier, later))
    if "parser" in vocabulary.settings and builtin and differs("parser_hash"):
        causes.append("the version of the built-in parser")
    return ["their corpora"] * differs("corpus_hash") + causes


def changes(vocabulary: Vocabulary, earlier: Run, later: Run) -> pa.Table:
    """If either model reads only lower case, so do both here."""
    runs = earlier, later
    found = pa.concat_tables(
        run.sql(f"SELECT *, {run is later} AS later FROM ({vocabulary.query})") for run in runs
    )
    if earlier.settings["lowercase"] != later.settings["lowercase"]:
        index = found.schema.get_field_index("string")
        found = found.set_column(index, "string", pc.utf8_lower(found["string"]))
    first, second = (
        run.sql(f"SELECT layer FROM {vocabulary.layers} ORDER BY depth")["layer"].to_pylist()
        for run in runs
    )
    layers = [layer for layer in first if layer in second]
    return query_tables(script("comparison/changes"), {"layers": layers}, found=found)
