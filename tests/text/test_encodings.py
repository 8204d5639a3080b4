"""From bytes to text: the encodings that are recognised, and those that are named."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import arguments_of
from corpus_files import read, write
from support import query
from unitgloss.cli.catalogue import COMMANDS
from unitgloss.common import UserError
from unitgloss.text.files import lines
from unitgloss.text.files.lines import read_lines

PLAIN = "A line with no accent at all\n" * 10_000  # several blocks


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-32"])
def test_the_first_accent_may_come_late(encoding, pack, tmp_path, capsys):
    content = f"\x1b[0m <meta charset='cp1252'>\n{PLAIN}“Café” for €2\n{PLAIN}Olé"
    path = write(tmp_path / "a.txt", pack(content.encode(encoding)))
    assert "".join(read_lines(path)) == content
    said = capsys.readouterr().err
    assert "read as Windows-1252" in said if encoding == "cp1252" else not said


@settings(max_examples=150)
@given(
    st.text("a上\u0a0a😀\r\n", max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.integers(4, 12),
)
def test_lines_do_not_depend_on_where_blocks_end(tmp_path_factory, content, encoding, block):
    path = write(tmp_path_factory.getbasetemp() / "blocks.txt", content.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "BLOCK", block)
        assert list(read_lines(path)) == content.splitlines(keepends=True)


@pytest.mark.parametrize("content", ["Café", "Café\n", f"{PLAIN}Café", "é a", "½\n", "€"], ids=len)
def test_one_accent_is_enough(content, tmp_path):
    assert "".join(read_lines(write(tmp_path / "a.txt", content.encode("cp1252")))) == content


@pytest.mark.parametrize("between", ["", PLAIN], ids=["near", "far"])
def test_a_stray_byte_spoils_only_itself(between, tmp_path, capsys):
    content = f"Plain\nOlé\n{between}".encode() + b"Caf\xe9\n" + "猫 😀\n".encode()
    texts = [text for text, _ in read(write(tmp_path / "a.txt", content))]
    assert [texts[1], *texts[-2:]] == ["Olé", "Caf\ufffd", "猫 😀"]
    assert f"line {len(texts) - 1}: \ufffd stands for a lost" in capsys.readouterr().err


def test_a_file_of_mixed_encodings_runs_with_a_note(tmp_path, capsys):
    path = write(tmp_path / "a.txt", "Café\n".encode("cp1252") + "Olé\n".encode())
    assert read(path)[0] == ("Café", None)
    assert "read as Windows-1252. --encoding names another" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_any_one_character_shows_the_encoding(encoding, tmp_path):
    for character in bytes(range(128, 256)).decode("cp1252", "ignore"):
        content = f"1,{character}\n"
        assert list(read_lines(write(tmp_path / "a.txt", content.encode(encoding)))) == [content]


def test_files_that_were_joined_lose_each_byte_order_mark(tmp_path):
    path = write(tmp_path / "a.txt", "a\ufeffb\n".encode("utf-8-sig") * 2)
    assert list(read_lines(path)) == ["a\ufeffb\n"] * 2


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "球队赢了"),
        ("cp1251", "Паром пришёл"),
        ("shift_jis", "表が走る"),
        ("utf-16-le", "Hi"),
    ],
)
def test_any_other_encoding_is_named(encoding, text, tmp_path):
    path = write(tmp_path / "a.csv", f"text,label\n{text},{text}\n".encode(encoding))
    assert read(path, encoding=encoding) == [(text, text)]


@pytest.mark.parametrize("encoding", ["latin-0-1", "hex", "a\0"])
def test_what_is_no_encoding_is_refused(encoding, tmp_path):
    with pytest.raises(UserError, match="No encoding is called"):
        read(write(tmp_path / "a.txt", "text"), encoding=encoding)


def test_every_command_that_reads_text_files_takes_an_encoding(tiny, tmp_path, cli):
    others = "demo show sql report explore why trace serve doctor reproduce arithmetic compare"
    lacking = {each.name for each in COMMANDS if "--encoding" not in arguments_of(each.name)}
    assert lacking <= {*others.split(), "train arithmetic"}
    write(tmp_path, {"a.txt": "a boat, лодка\n".encode("koi8-r"), "b": "да\n".encode("koi8-r")})
    flags = "--label-file", tmp_path / "b", "--encoding=koi8-r", "--db", tmp_path / "a.duckdb"
    assert cli("sweep", tiny, tmp_path / "a.txt", *flags)[0] == 0
    assert query(flags[-1], "SELECT text, label FROM texts") == [("a boat, лодка", "да")]
