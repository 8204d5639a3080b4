"""Writing small corpus files, and reading them back."""

from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns


def write(path, content):
    """Write text or bytes as a file, or a dict of them as a folder."""
    if isinstance(content, dict):
        for name, each in content.items():
            write(path / name, each)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(corpus, text=None, label=None, **options):
    rows = read_corpus(corpus, Columns.from_options(text, label), **options)
    return [(row.text, row.label) for row in rows if row.text]
