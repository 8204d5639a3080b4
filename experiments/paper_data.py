"""The paper's data sets: where each lies in a data folder, and how its model is trained."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..common import UserError
from ..common.folders import publishing
from ..common.hashes import fingerprint
from ..text.parallel_corpus import read_parallel

BYTENET: dict[str, Any] = {"encoder_depth": 15, "epochs": 2}
TEST_SOURCES = 500  # of a translation set, or a fiftieth of a small one
AUTHORS_LENGTH = 200  # characters
AUTHORS_REPEATS = 10


class DataSet(NamedTuple):
    train: Callable[..., object]  # takes `out`, and more options
    corpus: dict[str, Any]  # as options of `explain`
    second_corpus: dict[str, Any]  # as options of `validate`; empty if there is none
    length: int | None = None  # to which every text is cut or padded


def classification(
    name: str, text_column: tuple[int, ...], recipe: dict[str, Any], data: Path, folder: Path
) -> DataSet:
    """A classification data set. Its CSV files have no header, and the class comes first."""
    from ..models import train_vdcnn

    train, test = (_require(data, f"{name}/{part}.csv")[0] for part in ("train", "test"))
    columns: dict[str, Any] = {"text_column": text_column, "label_column": 1}
    options: dict[str, Any] = columns | recipe | {"test": test, "validation": 0.03}
    options["class_names"] = next(iter(_find(data, f"{name}/classes.txt")), None)
    extra = _find(data, f"{name}/train_extra_tokenized.csv")
    return DataSet(
        partial(train_vdcnn, [train, *extra], **options),
        {"corpus": train, **columns},
        {"corpus": test, **columns},
    )


def authors_setting(data: Path, folder: Path) -> DataSet:
    """AG News as the authors' code has it: descriptions alone, at one length, in ten copies."""
    recipe = {"crop": AUTHORS_LENGTH, "shortcuts": True, "head": "paper"}
    recipe |= {"epochs": 3, "learning_rate": 1e-3}
    train, corpus, *_ = classification("ag_news", (3,), recipe, data, folder)
    return DataSet(train, corpus | {"repeats": AUTHORS_REPEATS}, {}, AUTHORS_LENGTH)


def translation(stems: str, language: str, data: Path, folder: Path) -> DataSet:
    """A translation data set. Its files are joined in `folder`, as `corpus` and `test`."""
    from ..models import train_bytenet

    sources, targets = (_require(data, f"{stems}.{code}") for code in ("en", language))
    if len(sources) != len(targets):
        raise UserError(f"In {data}, some of {stems} lack their .en or their .{language} file.")
    pairs = [pair for files in zip(sources, targets, strict=True) for pair in read_parallel(*files)]
    with publishing(folder, "corpus") as draft:
        for part, chosen in zip(("corpus", "test"), _split(pairs), strict=True):
            for side, code in enumerate(("en", language)):
                lines = "".join(f"{pair[side]}\n" for pair in chosen)
                (draft / f"{part}.{code}").write_text(lines, "utf-8")
    source, target = folder / "corpus.en", folder / f"corpus.{language}"
    return DataSet(
        partial(train_bytenet, source, target, **BYTENET), {"corpus": source, "targets": target}, {}
    )


PAPERS_SETS: dict[str, Callable[[Path, Path], DataSet]] = {
    "ag_news": partial(classification, "ag_news", (2, 3), {"crop": 256, "epochs": 5}),
    "dbpedia14": partial(classification, "dbpedia14", (3,), {"crop": 192, "epochs": 8}),
    "yelp_polarity": partial(classification, "yelp_polarity", (2,), {"crop": 192, "epochs": 3}),
    "europarl": partial(translation, "europarl/*.en-de", "de"),
    **{
        f"news_{to}": partial(translation, f"wmt_newstest/en-{to}/*", to)
        for to in ("de", "fr", "cs")
    },
}
SETS = PAPERS_SETS | {"ag_news_200": authors_setting}


def _split(pairs: Sequence[tuple[str, str]]) -> tuple[list[tuple[str, str]], ...]:
    """The pairs to train on, and those to test on. No source is in both."""
    sources = sorted({source for source, target in pairs if source and target}, key=fingerprint)
    held = set(sources[: min(TEST_SOURCES, len(sources) // 50)])
    return [p for p in pairs if p[0] not in held], [p for p in pairs if p[0] in held]


def _find(data: Path, pattern: str) -> list[Path]:
    return sorted(data.glob(pattern)) or sorted(data.glob(f"{pattern}.gz"))


def _require(data: Path, pattern: str) -> list[Path]:
    if not (found := _find(data, pattern)):
        raise UserError(f"{data} has no {pattern}. Add it, or leave its set out with --sets.")
    return found
