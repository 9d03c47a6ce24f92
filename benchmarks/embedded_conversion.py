"""Check the GGUF converter against transformers. Needs `pip install torch transformers`.

    python -m benchmarks.embedded_conversion tiny
    python -m benchmarks.embedded_conversion ibm-granite/granite-3.3-2b-instruct

For a hub model, this compares token ids on multilingual text, and the greedy continuation of an
unquantised conversion. `tiny` compares continuations for a random model of each architecture, and
token ids for a small trained tokenizer of each other kind. One difference is expected: llama.cpp
approximates the `tekken` pattern, and splits some non-Latin text differently.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import tokenizers
import torch
from huggingface_hub import snapshot_download
from tokenizers import normalizers, pre_tokenizers
from torch.nn.utils.parametrize import register_parametrization
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from benchmarks.embedded_tiny import PROMPT_TOKENS, TINY_MODELS, write_tiny_model
from textreact.embedded.client import ServerClient
from textreact.embedded.conversion import convert_model
from textreact.embedded.engine import Engine
from textreact.embedded.vocabulary import PRE_TOKENIZERS

TEXTS = [
    "It's 12,345.678 km; they'll say I'M late.\n\n\tdef f(x):\r\n        return x**2  # ok   1",
    "Größe, œuvre, ¿mañana? Zażółć gęślą jaźń. Tiếng Việt có dấu.",
    "Съешь ещё этих мягких булок. Γειά σου κόσμε.",
    "今天天气很好。東京へ行きます。안녕하세요, 세계!",
    "مرحبا بالعالم ١٢٣ שלום עולם नमस्ते दुनिया สวัสดีครับ",
    '👩‍👩‍👧 🎉 {"a": [1, 2.5e10], "url": "https://example.com/a_b?c=1"}   ',
]
PROMPT = "Die Hauptstadt von Norwegen ist Oslo. The three largest cities of Japan are"
CONTINUATION_TOKENS = 12
ROUNDING_TOLERANCE = 0.02  # llama.cpp computes with 16-bit floats, which can reorder a near tie.


class Float32(torch.nn.Module):
    """Convert a weight as it is used, so that the whole model need not fit in 32 bits."""

    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.float()


@contextmanager
def serve_converted(directory: Path) -> Iterator[ServerClient]:
    with TemporaryDirectory() as output_directory:
        path = Path(output_directory, "model.gguf")
        convert_model(directory, path, "F16")
        with closing(Engine(str(path)).server) as server:
            greeting = server.read_greeting()
            yield ServerClient(greeting["url"], greeting["api_key"])


def generate_greedily(client: ServerClient, prompt: list[int]) -> list[int]:
    body = {"prompt": prompt, "n_predict": CONTINUATION_TOKENS, "temperature": 0}
    return client.post("/completion", body | {"return_tokens": True})["tokens"]


def check_continuation(label: str, directory: Path, prompt: list[int], tokens: list[int]) -> bool:
    """Check in one forward pass that each of `tokens` is the most likely one for transformers."""
    model = AutoModelForCausalLM.from_pretrained(directory, dtype="auto")
    for module in list(model.modules()):
        for name, _ in list(module.named_parameters(recurse=False)):
            register_parametrization(module, name, Float32(), unsafe=True)
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + tokens[:-1]])).logits[0, len(prompt) - 1 :]
    gaps = logits.max(-1).values - logits[range(len(tokens)), tokens]
    same_count, largest_gap = int((gaps == 0).sum()), float(gaps.max())
    print(f"{label}: {same_count} of {len(tokens)} identical; logit gap {largest_gap:.4f}")
    return largest_gap < ROUNDING_TOLERANCE


def check_token_ids(label: str, actual: list[list[int]], expected: list[list[int]]) -> bool:
    different = [text for text, a, b in zip(TEXTS, actual, expected, strict=True) if a != b]
    print(f"{label}: token ids differ on {len(different)} of {len(TEXTS)} texts {different}")
    return not different


def check_hub_model(hub_id: str) -> Iterator[bool]:
    patterns = ["*.json", "*.jinja", "model*.safetensors"]
    directory = Path(snapshot_download(hub_id, allow_patterns=patterns, ignore_patterns=["*/*"]))
    tokenizer = AutoTokenizer.from_pretrained(directory)
    prompt = tokenizer.encode(PROMPT)
    with serve_converted(directory) as client:
        token_ids = [client.tokenize(text) for text in TEXTS]
        continuation = generate_greedily(client, prompt)
    # Where the two differ, tokenizer.json decides: AutoTokenizer drops SmolLM2's digit splitting.
    check_token_ids("AutoTokenizer", token_ids, [tokenizer.encode(text) for text in TEXTS])
    original = tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))
    yield check_token_ids("tokenizer.json", token_ids, [original.encode(t).ids for t in TEXTS])
    label = f"{hub_id} {tokenizer.decode(continuation)!r}"
    yield check_continuation(label, directory, prompt, continuation)


def train_tokenizer(kind: str) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=kind == "sentencepiece"))
    if kind == "sentencepiece":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
        settings = {"special_tokens": ["<unk>", "<s>", "</s>"], "limit_alphabet": 60}
    else:
        patterns = {name: steps[0] for steps, name in PRE_TOKENIZERS.items()}
        pattern = tokenizers.Regex((patterns | {"qwen2": PRETOKENIZE_REGEX})[kind])
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        split = pre_tokenizers.Split(pattern, "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
        settings = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=450, show_progress=False, **settings)
    tokenizer.train_from_iterator(TEXTS, trainer)
    if kind == "sentencepiece":
        state = json.loads(tokenizer.to_str())
        vocabulary = state["model"]["vocab"]
        vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
        return tokenizers.Tokenizer.from_str(json.dumps(state))
    return tokenizer


def check_tiny_models() -> Iterator[bool]:
    with TemporaryDirectory() as root:
        for name in TINY_MODELS:
            directory = write_tiny_model(name, Path(root, name))
            with serve_converted(directory) as client:
                continuation = generate_greedily(client, PROMPT_TOKENS)
            yield check_continuation(
                f"{name} {continuation}", directory, PROMPT_TOKENS, continuation
            )
        for kind in "sentencepiece", "qwen2", "tekken":
            directory, tokenizer = (
                write_tiny_model("llama", Path(root, kind)),
                train_tokenizer(kind),
            )
            tokenizer.save(str(directory / "tokenizer.json"))
            with serve_converted(directory) as client:
                token_ids = [client.tokenize(text) for text in TEXTS]
            yield check_token_ids(kind, token_ids, [tokenizer.encode(text).ids for text in TEXTS])


if __name__ == "__main__":
    checks = (check_tiny_models() if n == "tiny" else check_hub_model(n) for n in sys.argv[1:])
    results = [result for check in checks for result in check]
    sys.exit(not all(results))
