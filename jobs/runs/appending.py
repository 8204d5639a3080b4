"""--append: more texts for a run that has some."""

from ...analysis.database import Database
from ...analysis.stage_records import StageRecord, with_readers
from ...analysis.stage_states import RUNNING, key_of
from ...common.hashes import fingerprint
from ...common.progress import note
from ...serving.model import Model
from .texts import CorpusStream, load_texts


def append_texts(database: Database, corpus: CorpusStream, model: Model) -> None:
    """Add the corpus, unless the run has it already. This needs a transaction.

    Every stage that read the texts is cleared, except the sweep. A text's activations are its own,
    so its shards stay valid, and it is left as a kill would leave it: with some still to do.
    """
    if corpus.size:  # it has been read, into a run that had no texts
        return
    count = "SELECT count(*) FROM texts"
    before = database.value(count)
    if not load_texts(database, corpus, model):
        note("The run has this corpus already.")
        return
    added = database.value(count) - before
    note(f"Texts added to the run's {before:,}: {added:,}.")
    if not added:
        return

    texts, *readers = with_readers(begun := database.stages, "texts")
    if outdated := [each for each in readers if each.name != "sweep"]:
        note(f"That outdates {', '.join(each.name for each in outdated)}.")
    for each in outdated:
        database.clear_stage(each)
    grown = {"corpus_hash": fingerprint(database.settings["corpus_parts"])}
    database.record(grown)
    texts = StageRecord.of("texts", texts.parameters | grown, (), ())
    database.add_stage(texts)
    if sweep := begun.get("sweep"):
        database.add_stage(StageRecord.of("sweep", sweep.parameters, [texts], sweep.writes))
        database.update(key_of("sweep", "state"), RUNNING)
