import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from textreact.evals.data_files import download_file

CHECKSUM = hashlib.sha256(b"data").hexdigest()


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setattr("textreact.evals.data_files.user_cache_path", lambda name: tmp_path / name)
    (tmp_path / "file.txt").write_bytes(b"data")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/file.txt"
        server.shutdown()


def test_a_file_is_downloaded_once(url, tmp_path):
    path = download_file(url, CHECKSUM)
    (tmp_path / "file.txt").unlink()
    assert download_file(url, CHECKSUM) == path and path.read_bytes() == b"data"


def test_a_damaged_copy_is_downloaded_again(url):
    download_file(url, CHECKSUM).write_bytes(b"da")
    assert download_file(url, CHECKSUM).read_bytes() == b"data"


def test_a_changed_file_is_refused_and_not_kept(url, tmp_path):
    (tmp_path / "file.txt").write_bytes(b"other")
    with pytest.raises(ValueError, match="pinned SHA-256"):
        download_file(url, CHECKSUM)
    assert not (tmp_path / "textreact").exists()


def test_the_checksum_is_of_the_extracted_part(url):
    part = download_file(url, hashlib.sha256(b"da").hexdigest(), extract=lambda whole: whole[:2])
    assert part.read_bytes() == b"da"


def test_a_failed_download_suggests_the_data_option(url):
    with pytest.raises(ValueError, match="404.*--data"):
        download_file(url + ".gone", CHECKSUM)


def test_the_next_url_is_tried_after_an_error_or_a_wrong_checksum(url, tmp_path):
    (tmp_path / "file.txt.wrong").write_bytes(b"other")
    assert download_file([f"{url}.gone", f"{url}.wrong", url], CHECKSUM).read_bytes() == b"data"
