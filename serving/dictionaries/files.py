"""Finding a dictionary's files, on disk or on the Hugging Face hub."""

import glob
import re
from pathlib import Path, PurePosixPath

from ...common import UserError
from ...common.errors import first_line
from ...common.files import PathLike
from ...common.hashes import fingerprint, fingerprint_of_file
from .formats import BY_NAME, BY_SUFFIX

HUB = "hf:"
DEFAULT_NAME = "dictionary"
SETTINGS = "cfg.json"


def name_and_source(given: PathLike) -> tuple[str, str]:
    """The two parts of [NAME=]PATH. A path that exists may have an = of its own."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", str(given), re.DOTALL)
    if named and not Path(given).exists():
        return named[1], named[2]
    return DEFAULT_NAME, str(given)


def find_weights(source: str) -> Path:
    """The file of weights that a source stands for: a path, or hf:OWNER/REPOSITORY/PATH."""
    path = _download(source) if source.startswith(HUB) else Path(source).expanduser()
    if path.name == SETTINGS:
        path = path.parent
    if path.is_file():
        return path
    if not path.is_dir():
        raise UserError(f"There is no dictionary {source}. For the hub, give {HUB}OWNER/NAME/PATH.")
    found = [path / name for name in BY_NAME if (path / name).is_file()]
    found = found or sorted(file for name in BY_NAME for file in path.rglob(name))
    if not found:
        raise UserError(f"{source} holds no {', '.join(BY_NAME)}.")
    if len(found) > 1:
        some = ", ".join(str(file.relative_to(path)) for file in found[:3])
        raise UserError(f"{source} holds {len(found):,} dictionaries. Name one, such as {some}.")
    return found[0]


def hash_of(weights: Path) -> str:
    """Of the weights, and of the settings if their format has any."""
    has_settings = weights.name in BY_NAME and weights.suffix == ".safetensors"
    files = [weights, weights.with_name(SETTINGS)] if has_settings else [weights]
    return fingerprint(*map(fingerprint_of_file, files))


def _download(source: str) -> Path:
    """Only the one dictionary is fetched: a repository may hold terabytes of others."""
    from huggingface_hub import snapshot_download

    parts = PurePosixPath(source.removeprefix(HUB)).parts
    if len(parts) < 2 or ".." in parts or parts[0] == "/":
        raise UserError(f"A dictionary on the hub is {HUB}OWNER/NAME/PATH, and not {source}.")
    inside = PurePosixPath(*parts[2:])
    if inside.suffix in BY_SUFFIX:
        wanted = [inside, inside.with_name(SETTINGS)]
    else:
        wanted = [inside / name for name in (SETTINGS, *BY_NAME)]
    try:
        patterns = [glob.escape(str(each)) for each in wanted]
        folder = Path(snapshot_download("/".join(parts[:2]), allow_patterns=patterns))
    except Exception as error:  # the hub and its HTTP client each have their own
        raise UserError(f"{source} cannot be downloaded: {first_line(error)}") from error
    if not any((folder / each).is_file() for each in wanted):
        raise UserError(f"There is no dictionary at {source}. Add the path of one's own folder.")
    return folder / inside
