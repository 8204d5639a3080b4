"""From version 1, which kept no fingerprints: each begun stage gets the record that it lacks.
And a label that is in nearly every text is no longer called unsupported.

The tables here describe version 1, and so do not follow later changes to the stages.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..connection import Connection, read_settings
from ..stage_records import StageRecord, write_record
from ..stage_states import DONE, PENDING, progress_entries, stages_in, state_of

# A stage's parameters, the stages that it reads, and the tables that it writes.
STAGES = {
    "texts": ("model_hash corpus_hash precision", "", ""),
    "sweep": ("layers", "texts", "_activations"),
    "top_texts": ("top_k", "sweep", "_ranges top_texts"),
    "morphemes": ("morphemes", "texts", "_segmentations"),
    "parse": ("parser repeats", "top_texts morphemes", "_text_candidates"),
    "candidates": ("", "top_texts parse", "_concepts _candidates"),
    "draws": ("seed", "texts", "_draws"),
    "replicate": ("repeats", "candidates", "_replicated"),
    "shortlist": ("score", "replicate draws", "_shortlist_occurrences"),
    "grounded": ("score top_m", "sweep shortlist", "_grounded"),
    "alignments": ("top_m", "replicate grounded", "alignments"),
    "one_instance": ("", "alignments", "_alone"),
    "match": ("", "alignments", "occurrences"),
    "selectivity": ("", "sweep alignments one_instance match draws", "selectivity"),
    "evidence": ("score", "sweep alignments match draws", "_evidence"),
    "examples": ("top_k", "top_texts draws", "bottom_texts quantile_texts _spreads"),
    "twin": ("", "selectivity evidence", "twin"),
    "second_corpus": ("second_corpus_hash", "alignments match", "_second_evidence"),
    "insert": ("texts", "alignments match draws", "_inserted"),
    "insertion": ("", "insert", "insertion"),
    "predictions": ("", "draws", "_predictions"),
    "ablate": ("texts seed", "alignments match predictions", "_ablated"),
    "ablation": ("", "ablate", "_ablation class_effects"),
    "match_all": ("", "candidates", "_all_occurrences"),
    "single": ("", "candidates", "_all_alone"),
    "selectivity_by_m": ("", "sweep replicate draws match_all single", "_selectivity_by_m"),
    "inclusion": ("", "sweep match_all", "_split_means"),
    "occlusion": ("sample_units seed", "top_texts match_all", "_occluded"),
    "loss_effect": ("sample", "match draws predictions", "_occluded_losses"),
    "vectors": ("vectors_hash", "alignments", "_vectors _dendrogram"),
    "neutral": ("", "predictions", "_neutral"),
    "mine": ("candidates", "predictions", "_cues"),
    "own_cues": ("concepts_hash", "texts", "_cues"),
    "errors": ("errors", "sweep predictions", "explanations"),
}
for _own, _cues in (("", "mine"), ("own_", "own_cues")):
    STAGES |= {
        f"{_own}locate": ("", _cues, "_cue_occurrences"),
        f"{_own}screen": ("own seed", f"{_own}locate neutral", "_screened"),
        f"{_own}choose": ("own top", f"{_own}screen", "_chosen"),
        f"{_own}measure": ("own texts seed", f"{_own}choose", "_trials"),
        f"{_own}effects": ("own", f"{_own}measure", "_effects"),
        f"{_own}carriers": ("own seed", f"sweep {_own}effects", "_carriers"),
        f"{_own}undo": ("own seed", f"{_own}carriers", "_undoings"),
        f"{_own}undone": ("own", f"{_own}undo", "_undone"),
    }
STAGES["own_evidence"] = ("", "sweep own_locate predictions", "own_evidence")

# These recorded their parameters only as they ended. One that was killed has left no row.
RECORDED_AT_THE_END = ("top_texts", "draws", "alignments")
TEXT_PARAMETERS = ("precision", "layers", "morphemes", "parser", "score")
CUE_TABLES = "_cues _cue_occurrences _screened _chosen _trials _effects _carriers _undoings _undone"
DIAGNOSTIC_TABLES = """
    _diagnoses test_items _outcomes _ablations _ablated_conditions _ablated_counts _sequences
    _states _state_layers _plotted_units _probe_targets probe_weights probe_units probe_predictions
    probe_scores probe_masking _generalisation _verbs _verdicts intervention_probes _interventions
    interventions _decomposed _foci _contributions arithmetic_errors
"""


def convert(connection: Connection) -> None:
    stored = read_settings(connection)
    for record in (*corpus_records(stored).values(), *_diagnosis_records(connection, stored)):
        write_record(connection, record)
        if record.name.endswith("/items"):
            entries = progress_entries(record.name, DONE, 0)
            connection.executemany("INSERT INTO run VALUES (?, ?)", list(entries.items()))
    connection.execute("""
        DELETE FROM run WHERE regexp_full_match(key, 'stage[.].*[.]sample')
            AND key NOT IN ('stage.loss_effect.sample', 'stage.occlusion.sample')
    """)  # `study` remembers its sizes by those two
    for table in ("_evidence", "_second_evidence", "own_evidence", "twin"):
        connection.execute(f"""
            UPDATE {table} SET verdict = 'too common to test'
            WHERE verdict = 'unsupported' AND round(support / base_rate) - support < 10
        """)


def corpus_records(stored: Mapping[str, str]) -> dict[str, StageRecord]:
    records: dict[str, StageRecord] = {}
    for name, columns in STAGES.items():
        parameters, reads, writes = map(str.split, columns)
        state = state_of(stored, name)
        if state == PENDING or (state != DONE and name in RECORDED_AT_THE_END):
            continue
        if name == "sweep" and "shards" in stored:
            writes = ["_shard_files"]
        own = name.startswith("own_")
        shared = set(writes) & set(CUE_TABLES.split())
        records[name] = StageRecord.of(
            name,
            {each: _parameter(stored, name, each) for each in parameters},
            [records[each] for each in reads if each in records],
            writes,
            ("cue_id < 0" if own else "cue_id >= 0") if shared else "true",
        )
    return records


def _parameter(stored: Mapping[str, str], stage: str, name: str) -> Any:
    """The value with which the stage ran, or None where the run does not say."""
    if name == "own":
        return stage.startswith("own_")
    if (stage, name) == ("grounded", "top_m") and stored.get("score") == "grounded":
        return None  # version 1 kept these scores when M changed, so the next `explain` redoes them
    if name in ("texts", "sample", "sample_units", "candidates", "top", "errors", "concepts_hash"):
        value = stored.get(f"stage.{stage}.sample", "100" if name == "sample" else None)
    elif name == "second_corpus_hash":
        value = stored.get("stage.second_corpus.corpus_hash")
    else:
        value = stored.get(name)
    is_text = name.endswith("_hash") or name in TEXT_PARAMETERS
    return value if value is None or is_text else int(value)


def _diagnosis_records(connection: Connection, stored: Mapping[str, str]) -> Iterator[StageRecord]:
    """Which step wrote which table is not known, so the items' stage clears them all."""
    diagnoses = connection.execute("SELECT diagnosis, settings, items_hash FROM _diagnoses")
    for key, settings, items_hash in diagnoses.fetchall():
        parameters = json.loads(settings) | {"diagnosis": key}
        items = StageRecord.of(
            f"{key}/items",
            parameters | {"items_hash": items_hash},
            [],
            DIAGNOSTIC_TABLES.split(),
            "diagnosis = $diagnosis",
        )
        yield items
        for step in stages_in(stored):
            if step.startswith(f"{key}/"):
                yield StageRecord.of(step, parameters, [items], [])
