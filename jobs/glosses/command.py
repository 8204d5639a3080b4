"""The whole job: a model and a corpus in, a gloss for every unit out."""

from pathlib import Path
from typing import Annotated, Unpack

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Count, DictionaryPath, File, Integer, Names, Range, Units
from ...common.options import checked
from ...common.user_code import Preprocess
from ...glosses.selection import MOST_TERMS
from ...serving.backend import BackendOptions
from ...serving.dictionaries.layer import feature_layer
from ...serving.model import load_model
from ...text.corpus import Corpus, first_rows, read_corpus, rows_with_targets
from ...text.files.columns import Columns
from ...text.flags import OneColumn
from ..executors.ray_cluster import require_lasting
from ..flags import CorpusJobFlags
from ..runs.files import Subject, open_job
from ..runs.preprocessing import preprocess_entries
from ..runs.texts import CorpusStream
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
    labels: File | None = None,
    dictionary: DictionaryPath | None = None,
    id_column: OneColumn | None = None,
    split_column: OneColumn | None = None,
    splits: Names | None = None,
    preprocess: Preprocess | None = None,
    targets: File | None = None,
    seed: Integer = 0,
    overwrite: bool = False,
    **options: Unpack[CorpusJobFlags],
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
        sites: Use random texts that have at most this many tokens, or words for a character model.
        top_k: How many peaks and top tokens to keep for each unit.
        labels: A table of layer, unit and label, to be scored as the glosses are.
        dictionary: Gloss the features of this sparse autoencoder, transcoder or set of directions:
            a folder, a file or hf:OWNER/NAME/PATH. If it names no layer to read, `layers` does.
        id_column: The column to store as texts.key.
        split_column: The column to store as texts.split.
        splits: Or else the split of each path of `corpus`, such as train,test.
        preprocess: Your own cleaning, from text to text.
        targets: For a translator: a file with the translation of each line.
        seed: For the two halves, the classes of tokens and the intervals.
        overwrite: Start afresh, and replace the run in `db`.
    """
    require_lasting(Path(db), "--db")
    backend, loaded = BackendOptions.from_flags(**options), load_model(model)
    named = loaded
    if dictionary is not None:
        named, layers = feature_layer(loaded, dictionary, layers).alone_in(loaded), None
    chosen, _ = named.select_units(layers, units)
    own_labels = None if labels is None else read_labels(labels, named)
    limit = options["limit"]
    columns = Columns.from_options(
        options["text_column"], options["label_column"], id_column, split_column
    )
    if targets is None:
        rows = read_corpus(corpus, columns, options["format"], limit, preprocess, splits)
    elif splits is not None:
        raise UserError("With --targets, the corpus is one file. Leave out --splits.")
    else:
        rows = first_rows(rows_with_targets(corpus, targets), limit, preprocess)
    entries = preprocess_entries(preprocess) | dictionary_entries(chosen)
    subject = Subject(loaded, chosen, CorpusStream(rows), model, entries)
    with open_job(subject, Path(db), backend, options["ray"], overwrite=overwrite) as job:
        update_glosses(job.given(terms=terms, sites=sites, top_k=top_k, seed=seed))
        if own_labels is not None:
            update_label_scores(job, own_labels)
        update_concept_scores(job)
    return Path(db)
