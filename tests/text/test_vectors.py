"""Reading word vectors.

fasttext/model.bin was trained by fastText 0.9.2 on `small_corpus` (dim=3, minn=1, maxn=4,
bucket=97), and fasttext/vectors.json is what its `get_word_vector` gave.
"""

import gzip
import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from support import ROOT
from unitgloss.common import UserError
from unitgloss.text.vectors import read_vectors

FASTTEXT = ROOT / "tests" / "text" / "fasttext"
MODEL = (FASTTEXT / "model.bin").read_bytes()
GLOVE = "the 1 2\nat name@domain.com 9 9\nat 3 -4e-1\nOslo 5 6\noslo 7 8\nunwanted 0 0\n"


@pytest.fixture
def read(tmp_path):
    def read(content, words=("The", "at", "Oslo", "absent")):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        found = read_vectors(tmp_path / "file", set(words))
        return {word: vector.tolist() for word, vector in found.items()}

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(GLOVE, id="GloVe"),
        pytest.param(gzip.compress(GLOVE.encode()), id="gzip"),
        pytest.param("7 2\n\xa0 0 0 \n" + GLOVE.replace("\n", " \n"), id="fastText"),
        pytest.param(
            "7 2\n/c/de/the 0 0\n" + "".join(f"/c/en/{line}\n" for line in GLOVE.splitlines()),
            id="Numberbatch",
        ),
        pytest.param("\ufeff" + GLOVE.replace(" ", "\t").replace("\n", "\r\n\r\n"), id="Windows"),
    ],
)
def test_a_word_is_found_as_written_or_else_in_lower_case(read, content):
    assert read(content) == {"The": [1, 2], "at": [3, -0.4], "Oslo": [5, 6]}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_fasttext_model_gives_what_fasttext_gives(read, pack):
    expected = json.loads((FASTTEXT / "vectors.json").read_text("utf-8"))
    assert read(pack(MODEL), expected) == {
        word: pytest.approx(vector, abs=1e-7) for word, vector in expected.items()
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("A river in Wales.\n", "Line 1"),
        ("the,1,2\n", "Line 1"),
        ("the 1 2\nat 3\n", "Line 2"),
        ("the 1 2\nat 3 4 5\n", "Line 2"),
        ("the 1 2\nat 3 nan\n", "Line 2"),
        ("2 3\nthe 1 2\n", "Line 2"),
        (b"1 2\nthe \0\0\x80?\0\0\0@", "not a text file"),
        (MODEL[:200], "cut-off"),
        (MODEL[: len(MODEL) // 2], "cut-off"),
        (MODEL[:40] + bytes(4) + MODEL[44:], "damaged"),
        (MODEL[:84] + bytes(8) + MODEL[92:], "quantized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_file_of_another_kind_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@given(
    vectors=st.dictionaries(
        st.text("aé.0\xa0", min_size=1) | st.sampled_from(["NA", "null", "nan", "007"]),
        st.lists(st.floats(-9, 9), min_size=2, max_size=2),
        min_size=1,
    ),
    counted=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_vectors_survive_a_file(vectors, counted, encoding, tmp_path_factory):
    # In Windows-1252, these three bytes are also UTF-8 for "頠", and no reader could tell.
    assume(encoding != "cp1252" or not any("é\xa0\xa0" in word for word in vectors))
    lines = [f"{len(vectors)} 2"] * counted + [f"{w} {x} {y}" for w, (x, y) in vectors.items()]
    path = tmp_path_factory.getbasetemp() / "any.vec"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    assert {w: v.tolist() for w, v in read_vectors(path, set(vectors)).items()} == vectors
