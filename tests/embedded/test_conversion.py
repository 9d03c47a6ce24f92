"""Converting tiny random models, and running them on the real engine."""

import json
import shutil
from contextlib import closing, contextmanager
from types import SimpleNamespace

import gguf
import pytest

from benchmarks.embedded_tiny import PROMPT_TOKENS, write_tiny_model
from textreact.embedded.client import ServerClient
from textreact.embedded.conversion import convert_model
from textreact.embedded.engine import Engine

# `python -m benchmarks.embedded_conversion tiny` checks these against transformers.
EXPECTED_TOKENS = {
    "llama": [615, 301, 411],
    "llama-3": [281, 104, 165],
    "llama-linear": [82, 79, 20],
    "mistral": [499, 705, 476],
    "granite": [431, 707, 530],
    "smollm3": [436, 719, 67],
    "qwen2": [580, 620, 13],
    "qwen2-yarn": [635, 24, 635],
    "qwen3": [111, 388, 735],
}


@contextmanager
def serve_model(directory):
    with closing(Engine(str(directory)).server) as server:
        greeting = server.read_greeting()
        yield ServerClient(greeting["url"], greeting["api_key"])


@pytest.mark.parametrize("name", EXPECTED_TOKENS)
def test_the_continuation_matches_transformers(tmp_path, name):
    body = {"prompt": PROMPT_TOKENS, "n_predict": 3, "temperature": 0, "return_tokens": True}
    with serve_model(write_tiny_model(name, tmp_path)) as client:
        assert client.post("/completion", body)["tokens"] == EXPECTED_TOKENS[name]
        assert client.tokenize("ab<|end|>") == [256, 257]


def test_a_sentencepiece_vocabulary_merges_by_rank_and_falls_back_to_bytes(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "▁", "a", "b", "c", "ab", "bc"]
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = {
        "model": {"vocab": vocabulary, "merges": ["b c", "a b"], "byte_fallback": True},
        "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},
    }
    (write_tiny_model("mistral", tmp_path) / "tokenizer.json").write_text(json.dumps(tokenizer))
    with serve_model(tmp_path) as client:
        pieces = [tokens[index] for index in client.tokenize("abcé")]
    assert pieces == ["▁", "a", "bc", "<0xC3>", "<0xA9>"]


def test_quantisation_keeps_more_bits_for_embeddings_and_norms(tmp_path):
    convert_model(write_tiny_model("llama", tmp_path), tmp_path / "model.gguf", "Q4_0")
    types = {t.name: t.tensor_type.name for t in gguf.GGUFReader(tmp_path / "model.gguf").tensors}
    names = "blk.0.attn_q.weight", "token_embd.weight", "output_norm.weight"
    assert [types[name] for name in names] == ["Q4_0", "Q8_0", "F32"]


def test_an_interrupted_conversion_leaves_no_file(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(gguf, "quantize", interrupt)
    with pytest.raises(KeyboardInterrupt):
        convert_model(write_tiny_model("llama", tmp_path / "in"), tmp_path / "model.gguf", "Q8_0")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_full_disk_is_reported_before_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match="GB are free"):
        convert_model(write_tiny_model("llama", tmp_path), tmp_path / "model.gguf", "Q8_0")


@pytest.mark.parametrize(
    ("file_name", "size"),
    [("model.safetensors", 100_000), ("model.safetensors", 20), ("config.json", 20)],
)
def test_a_truncated_file_is_named(tmp_path, file_name, size):
    path = write_tiny_model("llama", tmp_path) / file_name
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match=file_name):
        convert_model(tmp_path, tmp_path / "model.gguf", "Q8_0")


def test_a_missing_shard_is_named(tmp_path):
    index = {"weight_map": {"lm_head.weight": "model-00002-of-00002.safetensors"}}
    write_tiny_model("llama", tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ValueError, match="model-00002-of-00002.safetensors"):
        convert_model(tmp_path, tmp_path / "model.gguf", "Q8_0")
