"""Corpora at addresses, against a real S3 server on loopback."""

import gzip
import io
import os
import shutil
import zipfile
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from s3fs import S3File, S3FileSystem

from corpus_files import read, write
from servers import Started, free_ports, listening_addresses, wait_for
from support import query
from unitgloss.common import UserError
from unitgloss.text.suites import read_suites

ROWS = [("a boat by the café", "good"), ("cold soup and a wait", "bad")]
CSV = "text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS)
KEY, SECRET = "dummy-key", "dummy-secret"


@pytest.fixture(scope="module")
def bucket(tmp_path_factory, loopback_only):
    """A client of a MinIO server with the bucket "corpora", which the environment points to."""
    if not (minio := shutil.which("minio")):
        pytest.skip("needs minio, which .ci/run installs")
    home, [port] = tmp_path_factory.mktemp("minio"), free_ports(1)
    settings = {"HOME": str(home), "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"), "off")
    client = {
        **{"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET},
        **{"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"},
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
    }

    def is_ready():
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200

    command = [minio, "server", "--quiet", f"--address=127.0.0.1:{port}", home / "data"]
    with Started(command, settings) as server, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in client.items():
            patch.setenv(name, value)
        wait_for(is_ready, 40)
        assert listening_addresses([psutil.Process(server.process.pid)]) <= {"127.0.0.1", "::1"}
        files = S3FileSystem()
        files.mkdir("corpora")
        yield files
        S3FileSystem.clear_instance_cache()


def test_files_and_folders_in_a_bucket(bucket, capsys):
    pq.write_table(
        pa.Table.from_pylist([{"text": text, "label": label} for text, label in ROWS]),
        parquet := io.BytesIO(),
    )
    files = {
        "all/a.csv": CSV.encode("cp1252"),
        "all/b/c d.csv.gz": gzip.compress(CSV.encode()),
        "all/e.parquet": parquet.getvalue(),
        "all/README.md": b"About",
        "pairs.csv": b"good,bad\nit is,it are\n",
        **{f"classes/{label}/1.txt": text.encode() for text, label in ROWS},
    }
    bucket.pipe({f"corpora/{name}": content for name, content in files.items()})
    assert read("s3://corpora/all/a.csv") == ROWS
    assert read("s3://corpora/all") == read(["s3://corpora/all/"]) == ROWS * 3
    assert "s3://corpora/all/README.md: left out" in capsys.readouterr().err
    assert read("s3://corpora/classes", format="documents") == ROWS[::-1]
    assert [item.good for item in read_suites("s3://corpora/pairs.csv")] == ["is"]


def test_a_command_reads_an_address(bucket, tiny, tmp_path, cli):
    bucket.pipe("corpora/run.csv", CSV.encode())
    db = tmp_path / "a.duckdb"
    assert cli("sweep", tiny, "s3://corpora/run.csv", "--db", db)[0] == 0
    found = query(db, "SELECT text, label, source FROM texts ORDER BY text_id")
    assert found == [(*row, "s3://corpora/run.csv") for row in ROWS]


def test_an_object_is_streamed(bucket, monkeypatch):
    bucket.pipe("corpora/long.txt", b"".join(b"this is line %d\n" % n for n in range(500_000)))
    ends, fetch = [], S3File._fetch_range
    monkeypatch.setattr(bucket, "default_block_size", 100_000)
    monkeypatch.setattr(S3File, "_fetch_range", lambda *x: ends.append(x[2]) or fetch(*x))
    assert len(read("s3://corpora/long.txt", limit=1000)) == 1000
    assert max(ends) < bucket.size("corpora/long.txt") / 10


def test_what_cannot_be_read_is_named(bucket, monkeypatch):
    with pytest.raises(UserError, match=r"no file or folder s3://corpora/missing\.csv"):
        read("s3://corpora/missing.csv")
    bucket.pipe("corpora/private.csv", CSV.encode())
    for secret, cause in (("wrong-secret", "Forbidden"), ("", "credentials")):
        S3FileSystem.clear_instance_cache()
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
        with pytest.raises(UserError, match=rf"Cannot read s3://corpora/private\.csv: .*{cause}"):
            read("s3://corpora/private.csv")
    S3FileSystem.clear_instance_cache()


def test_other_addresses(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("train.csv", CSV)
    assert read(f"zip://train.csv::file://{tmp_path}/a.zip") == ROWS
    assert read(write(tmp_path / "a.csv", CSV).as_uri()) == ROWS
    with pytest.raises(UserError, match="Cannot read nowhere://a"):
        read("nowhere://a")


def test_web_addresses_in_a_list_are_texts_and_are_not_fetched():
    texts = ["http://127.0.0.1:1/login", "https://127.0.0.1:1/"]
    assert read(texts) == [(text, None) for text in texts]
