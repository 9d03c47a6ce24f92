"""Resolving a model's name to a GGUF file, against a loopback hub."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, hf_api

from benchmarks.embedded_tiny import write_tiny_model
from textreact.embedded.weights import find_weights, prepare_weights, select_gguf_files

COMMIT = "a" * 40


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        status, name = self.server.status, path.partition(f"/resolve/{COMMIT}/")[2]
        if name:
            body = files[name]
            self.server.downloads += [name] * (self.command == "GET")
        elif "/tree/" in path:
            entries = [{"path": n, "size": len(data), "oid": "1"} for n, data in files.items()]
            body = json.dumps([entry | {"type": "file"} for entry in entries]).encode()
        else:
            siblings = [{"rfilename": n, "size": len(data)} for n, data in files.items()]
            body = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.files, server.downloads, server.status = {}, [], 200
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)  # As behind a proxy.
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def disconnect_hub(hub):
    hub.shutdown()
    hub.server_close()


def publish_tiny_model(hub, directory):
    hub.files = {p.name: p.read_bytes() for p in write_tiny_model("llama", directory).iterdir()}


def test_one_gguf_file_is_downloaded_and_then_found_offline(hub):
    hub.files = {"m-Q8_0.gguf": b"8", "m-Q4_K_M.gguf": b"4", "mmproj-Q4_K_M.gguf": b"image"}
    assert find_weights("some/model") is None
    weights = prepare_weights("some/model")
    assert (Path(weights.path).read_bytes(), hub.downloads) == (b"4", ["m-Q4_K_M.gguf"])
    disconnect_hub(hub)
    assert prepare_weights("some/model") == weights


def test_a_named_gguf_file_is_downloaded_with_its_shards(hub):
    shards = [f"big/m-Q6_K-0000{number}-of-00002.gguf" for number in (1, 2)]
    hub.files = {name: name.encode() for name in [*shards, "m-Q4_K_M.gguf"]}
    assert prepare_weights(f"some/model/{shards[0]}").path.endswith(shards[0])
    assert sorted(hub.downloads) == shards
    with pytest.raises(ValueError, match="some/model has no file other.gguf"):
        prepare_weights("some/model/other.gguf")


def test_the_quantisation_variable_selects_a_gguf_file(monkeypatch):
    names = ["m.IQ4_0.gguf", "m.q5_k_m.gguf"]
    with pytest.raises(ValueError, match="Cannot choose among .*m.q5_k_m.gguf"):
        select_gguf_files(names)
    monkeypatch.setenv("TEXTREACT_QUANTISATION", "Q5_K_M")
    assert select_gguf_files(names) == ["m.q5_k_m.gguf"]


def test_safetensors_are_converted_once_for_each_quantisation(hub, tmp_path, monkeypatch):
    publish_tiny_model(hub, tmp_path / "source")
    hub.files["consolidated.safetensors"] = b"the same weights under other names"
    weights = prepare_weights("some/model")
    assert weights.variant == "F16" and "consolidated.safetensors" not in hub.downloads
    disconnect_hub(hub)
    assert find_weights("some/model") == weights
    monkeypatch.setenv("TEXTREACT_QUANTISATION", "q8_0")
    quantised = prepare_weights("some/model")
    assert Path(quantised.path).stat().st_size < Path(weights.path).stat().st_size
    monkeypatch.setenv("TEXTREACT_QUANTISATION", "Q6K")
    with pytest.raises(ValueError, match="'Q6K' is not available.*Q4_0, Q5_0"):
        prepare_weights("some/model")


@pytest.mark.parametrize(
    ("file_name", "change", "reason"),
    [
        ("config.json", {"architectures": ["Gemma3ForCausalLM"]}, "is Gemma3ForCausalLM"),
        ("config.json", {"quantization_config": {"bits": 4}}, "already quantised"),
        ("config.json", {"rope_scaling": {"type": "longrope"}}, "longrope"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights_are_downloaded(
    hub, tmp_path, file_name, change, reason
):
    publish_tiny_model(hub, tmp_path / "source")
    hub.files[file_name] = json.dumps(json.loads(hub.files[file_name]) | change).encode()
    with pytest.raises(ValueError, match=f"{reason}.*GGUF"):
        prepare_weights("some/model")
    assert "model.safetensors" not in hub.downloads


def test_a_full_disk_is_reported_before_the_download(hub, monkeypatch):
    hub.files = {"m.gguf": b"weights"}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1))
    with pytest.raises(OSError, match="GB are free"):
        prepare_weights("some/model")
    assert hub.downloads == []


def test_an_unreachable_hub_is_reported(hub):
    disconnect_hub(hub)
    with pytest.raises(ConnectionError, match="cannot be reached"):
        prepare_weights("some/model")


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("source", ["some/model", "./missing/directory/model.gguf"])
def test_an_unknown_name_is_reported(hub, status, source):
    hub.status = status
    with pytest.raises(ValueError, match="is not a file, a directory, or a model"):
        prepare_weights(source)


def test_a_changed_directory_is_converted_again(tmp_path):
    directory = write_tiny_model("llama", tmp_path / "model")
    first = prepare_weights(str(directory))
    assert prepare_weights(str(directory)) == first
    write_tiny_model("qwen3", directory)
    assert prepare_weights(str(directory)) != first
