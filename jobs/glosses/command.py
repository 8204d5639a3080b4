"""The whole job: a model and a corpus in, a gloss for every unit out."""

from pathlib import Path
from typing import Annotated, Unpack

from ...common.files import PathLike
from ...common.option_types import Count, DictionaryPath, File, Integer, Names, Range, Units
from ...common.options import checked
from ...glosses.selection import MOST_TERMS
from ...serving.backend import BackendOptions
from ...serving.dictionaries.layer import feature_layer
from ...serving.model import load_model
from ...text.corpus import Corpus
from ..effects.stages import update_promoted_tokens
from ..executors.ray_cluster import require_lasting
from ..runs.appending import append_texts
from ..runs.corpus_options import NewRunFlags, stream_corpus
from ..runs.files import Subject, open_job
from ..runs.preprocessing import preprocess_entries
from .dictionaries import dictionary_entries
from .labels import read_labels
from .stages import update_concept_scores, update_glosses, update_label_scores


@checked
def gloss(
    model: PathLike,
    corpus: Corpus,
    db: File,
    *,
    layers: Names | None = None,
    units: Units | None = None,
    terms: Annotated[int, Range(1, MOST_TERMS)] = 16,
    sites: Count | None = None,
    top_k: Annotated[int, Range(1, 1000)] = 10,
    promoted: Annotated[int, Range(0, 1000)] = 10,
    labels: File | None = None,
    dictionary: DictionaryPath | None = None,
    seed: Integer = 0,
    append: bool = False,
    overwrite: bool = False,
    **options: Unpack[NewRunFlags],
) -> Path:
    """Give each unit a short rule that predicts it token by token, and return the path of the run.

    The rules are fitted on half of the texts, and scored on all of the other half.

    Args:
        model: A model directory, or a name in model_repository/.
        corpus: Files, folders, or - for standard input. In Python, also an iterable of texts.
        db: The run database. An unfinished one resumes, and one of `explain` gets glosses too.
        layers: The layers to gloss, or "all". By default, those that the model names.
        units: Or else only these units, such as block3:17,block2:4.
        terms: The most terms that a gloss may have.
        sites: Use only this many tokens in all, from random texts. For a character model, words.
        top_k: How many peaks and top tokens to keep for each unit.
        promoted: How many promoted and suppressed tokens to keep for each unit of a language
            model. With 0, they are not worked out.
        labels: A table of layer, unit and label, to be scored as the glosses are.
        dictionary: Gloss the features of this sparse autoencoder, transcoder or set of directions:
            a folder, a file or hf:OWNER/NAME/PATH. If it names no layer to read, `layers` does.
        seed: For the two halves, the classes of tokens and the intervals.
        append: Add the corpus to that of the run in `db`. The glosses are fitted anew, so the model
            reads the old texts again too.
        overwrite: Start afresh, and replace the run in `db`.
    """
    require_lasting(Path(db), "--db")
    backend, loaded = BackendOptions.from_flags(**options), load_model(model)
    named = loaded
    if dictionary is not None:
        named, layers = feature_layer(loaded, dictionary, layers).alone_in(loaded), None
    chosen, _ = named.select_units(layers, units)
    own_labels = None if labels is None else read_labels(labels, named, options["encoding"])
    texts = stream_corpus(corpus, options)
    entries = preprocess_entries(options["preprocess"]) | dictionary_entries(chosen)
    subject = Subject(loaded, chosen, texts, model, entries)
    with open_job(
        subject, Path(db), backend, options["ray"], append=append, overwrite=overwrite
    ) as job:
        if append:
            with job.database.transaction():
                append_texts(job.database, texts, loaded)
        update_glosses(job.given(terms=terms, sites=sites, top_k=top_k, seed=seed))
        if own_labels is not None:
            update_label_scores(job, own_labels)
        update_concept_scores(job)
        update_promoted_tokens(job, promoted)
    return Path(db)
