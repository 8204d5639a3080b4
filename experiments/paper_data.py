"""The paper's data sets: where each lies in a data folder, and how its model is trained."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..common import UserError
from ..common.folders import publishing
from ..text.parallel_corpus import read_parallel


class DataSet(NamedTuple):
    train: Callable[..., object]  # takes `out`, and more options
    corpus: dict[str, Any]  # as options of `explain`
    second_corpus: dict[str, Any]  # as options of `validate`; empty if there is none


def classification(
    name: str, text_column: tuple[int, ...], recipe: dict[str, int], data: Path, folder: Path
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


def translation(stems: str, language: str, data: Path, folder: Path) -> DataSet:
    """A translation data set. Its line-aligned files are joined into one pair, in `folder`."""
    from ..models import train_bytenet

    sources, targets = (_require(data, f"{stems}.{code}") for code in ("en", language))
    if len(sources) != len(targets):
        raise UserError(f"In {data}, some of {stems} lack their .en or their .{language} file.")
    pairs = [pair for files in zip(sources, targets, strict=True) for pair in read_parallel(*files)]
    source, target = folder / "corpus.en", folder / f"corpus.{language}"
    with publishing(folder, "corpus") as draft:
        for path, lines in zip((source, target), zip(*pairs, strict=True), strict=True):
            (draft / path.name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return DataSet(
        partial(train_bytenet, source, target), {"corpus": source, "targets": target}, {}
    )


SETS: dict[str, Callable[[Path, Path], DataSet]] = {
    "ag_news": partial(classification, "ag_news", (2, 3), {"crop": 256, "epochs": 5}),
    "dbpedia14": partial(classification, "dbpedia14", (3,), {"crop": 192, "epochs": 8}),
    "yelp_polarity": partial(classification, "yelp_polarity", (2,), {"crop": 192, "epochs": 3}),
    "europarl": partial(translation, "europarl/*.en-de", "de"),
    **{
        f"news_{to}": partial(translation, f"wmt_newstest/en-{to}/*", to)
        for to in ("de", "fr", "cs")
    },
}


def _find(data: Path, pattern: str) -> list[Path]:
    return sorted(data.glob(pattern)) or sorted(data.glob(f"{pattern}.gz"))


def _require(data: Path, pattern: str) -> list[Path]:
    if not (found := _find(data, pattern)):
        raise UserError(f"{data} has no {pattern}. Add it, or leave its set out with --sets.")
    return found
