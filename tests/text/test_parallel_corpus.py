"""Reading line-aligned files."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unitgloss.common import UserError
from unitgloss.text.parallel_corpus import read_parallel

ENGLISH, GERMAN = "A door\nGreen, too\nThe end\n", "Eine Tür\nAuch grün\nSchluß\n"
PAIRS = [("A door", "Eine Tür"), ("Green, too", "Auch grün"), ("The end", "Schluß")]


@pytest.fixture
def read(tmp_path):
    def write_and_read(source, target):
        for name, content in (("en", source), ("de", target)):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_parallel(tmp_path / "en", tmp_path / "de")

    return write_and_read


@pytest.mark.parametrize(
    "german",
    [
        gzip.compress(GERMAN.encode(), mtime=0),
        GERMAN.encode("utf-8-sig"),
        GERMAN.replace("\n", "\r\n").encode("utf-16"),
        GERMAN.encode("cp1252"),
        GERMAN.replace("\n", "\r"),
        GERMAN.replace("ü", "u\u0308"),
        GERMAN.rstrip(),
        GERMAN + "\n \n",
    ],
    ids=["gzip", "bom", "utf-16", "cp1252", "cr", "nfd", "no last ending", "blank lines after"],
)
def test_it_does_not_matter_how_a_file_was_saved(read, german):
    assert read(ENGLISH, german) == PAIRS


@pytest.mark.parametrize("separator", ["\r", "\v", "\f", "\x1c", "\x85", "\u2028", "\u2029"])
def test_only_a_line_feed_ends_a_line(read, separator):
    assert read(ENGLISH, GERMAN.replace(" ", separator)) == PAIRS


def test_blank_lines_keep_their_places(read):
    assert read("\nb\nc\n\n", "x\n \nz\nw\n") == [("", "x"), ("b", ""), ("c", "z"), ("", "w")]


def test_unequal_files_are_refused_with_both_counts(read):
    with pytest.raises(UserError, match=r"en has 3 lines, but .*de has 4\."):
        read(ENGLISH, "\n" + GERMAN)
    with pytest.raises(UserError, match=r"en has 5 lines, but .*de has 4\."):
        read(ENGLISH + "\n\n", "\n" + GERMAN)
    with pytest.raises(UserError, match="de has no text"):
        read(ENGLISH, "\n\n\n")


@given(
    pairs=st.lists(st.tuples(*[st.text("aé \t\x85\u2028", max_size=6)] * 2), max_size=6),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_each_line_keeps_its_partner(pairs, ending, encoding, tmp_path_factory):
    pairs = [*pairs, ("end", "Ende")]
    paths = [tmp_path_factory.getbasetemp() / name for name in ("any.en", "any.de")]
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_bytes(ending.join(lines).encode(encoding))
    assert read_parallel(*paths) == [tuple(" ".join(s.split()) for s in pair) for pair in pairs]
