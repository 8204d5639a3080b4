"""However a file was saved and named, each reader gives the same. For corpora: test_corpus.py."""

import unicodedata

import pytest

from unitgloss.jobs.audit.own_concepts import read_concepts
from unitgloss.text.annotations import Wanted, read_annotated
from unitgloss.text.files.lines import read_names
from unitgloss.text.parallel_corpus import read_sentences
from unitgloss.text.suites import read_suites
from unitgloss.text.vectors import read_vectors

WORDS = ["café", "NA", "null", "007"]


def lines(template, header=""):
    return header + "".join(template.format(word) + "\n" for word in WORDS)


def prefixes(path):
    return [item.prefix for item in read_suites(path)]


def tags(path):
    return [item.values["TAG"] for item in read_annotated(path, Wanted(targets=("tag",)), None)]


READERS = {
    "sentences.en": (read_sentences, lines("{}")),
    "classes.txt": (read_names, lines("{}\n")),
    "words.vec": (lambda path: list(read_vectors(path, dict.fromkeys(WORDS))), lines("{} 1 2")),
    "pairs.csv": (prefixes, lines('"{0}\nis",{0} are\n,', "My pairs,\n\n GOOD , Bad\n")),
    "pairs.tsv": (prefixes, lines("{0} is\t{0} are", "good\tbad\n")),
    "pairs.json": (
        prefixes,
        "[" + lines('{{"good": "{0} is", "bad": "{0} are"}},').rstrip(",\n") + "]",
    ),
    "tagged.csv": (tags, lines("Some words;{}", "Text; TAG\n")),
    "concepts.csv": (lambda path: read_concepts(path)["name"].to_pylist(), lines("{}", "String\n")),
}
FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", READERS)
def test_each_reader_gives_the_words_as_they_were_typed(name, form, tmp_path):
    read, content = READERS[name]
    (path := tmp_path / f'it\'s [a] "b" {name}').write_bytes(FORMS[form](content))
    assert read(path) == WORDS
