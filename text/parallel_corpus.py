"""Line-aligned files: each line of one translates the same line of the other."""

from ..common import UserError
from ..common.files import PathLike
from .files.lines import read_lines
from .normalisation import normalise


def read_sentences(path: PathLike, encoding: str | None = None) -> list[str]:
    """Every line, normalised. A blank one is kept as "", so that the others keep their places."""
    content = "".join(read_lines(path, encoding))
    # Corpora have stray carriage returns inside lines, and `splitlines` knows still more breaks.
    ending = "\n" if "\n" in content else "\r"
    sentences = [normalise(line) for line in content.removesuffix(ending).split(ending)]
    if not any(sentences):
        raise UserError(f"{path} has no text. Give a file with one sentence a line.")
    return sentences


def read_parallel(
    source: PathLike, target: PathLike, encoding: str | None = None
) -> list[tuple[str, str]]:
    """The pair on each line, even if a side is blank. Blank lines at the end need no partner."""
    sources, targets = read_sentences(source, encoding), read_sentences(target, encoding)
    if len(sources) != len(targets) and _last_line(sources) != _last_line(targets):
        raise UserError(
            f"{source} has {len(sources):,} lines, but {target} has {len(targets):,}. "
            "Give files in which each line translates the same line of the other."
        )
    return list(zip(sources, targets, strict=False))


def _last_line(sentences: list[str]) -> int:
    return max(number for number, sentence in enumerate(sentences) if sentence)
