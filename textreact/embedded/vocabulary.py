"""Translate the `tokenizer.json` of a Hugging Face model to llama.cpp's vocabulary."""

import json
import re
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, SpecialVocab, TokenType

from textreact.embedded.architectures import UnsupportedModelError

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_WORD_START = r"[^\r\n\p{L}\p{N}]?"
_WHITESPACE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORDS = rf"{_CONTRACTIONS}|{_WORD_START}\p{{L}}+"
_CASED_WORDS = f"{_WORD_START}{_UPPER}*{_LOWER}+|{_WORD_START}{_UPPER}+{_LOWER}*"
# llama.cpp implements pre-tokenizers by name. Each key lists the steps that split the text.
PRE_TOKENIZERS: dict[tuple[str, ...], str] = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (rf"{_WORDS}|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|{_WHITESPACE}",): "llama-bpe",
    (rf"{_WORDS}|\p{{N}}|{_SYMBOLS}[\r\n]*|{_WHITESPACE}",): "qwen2",
    (rf"{_CASED_WORDS}|\p{{N}}|{_SYMBOLS}[\r\n/]*|{_WHITESPACE}",): "tekken",
}
BYTE_TOKEN = re.compile(r"<0x[0-9A-F]{2}>")


def read_json(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UnsupportedModelError(f"it has no {path.name}")
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


class Vocabulary:
    """The tokenizer in `directory`. Construction fails if it cannot be converted."""

    def __init__(self, directory: Path, size: int) -> None:
        self._tokenizer = read_json(directory / "tokenizer.json")
        self._model = self._tokenizer["model"]
        if self._model.get("type", "BPE") != "BPE":
            raise UnsupportedModelError(f"its tokenizer is {self._model['type']}, not BPE")
        self._size = size
        self._special = SpecialVocab(directory, load_merges=True, n_vocab=size)
        self._is_sentencepiece = bool(self._model.get("byte_fallback"))
        self._pre_tokenizer = "default" if self._is_sentencepiece else self._find_pre_tokenizer()

    def write(self, writer: GGUFWriter) -> None:
        tokens, token_types = self._list_tokens()
        writer.add_tokenizer_model("llama" if self._is_sentencepiece else "gpt2")
        writer.add_tokenizer_pre(self._pre_tokenizer)
        writer.add_token_list(tokens)
        writer.add_token_types(token_types)
        if self._is_sentencepiece:
            writer.add_token_scores(self._compute_scores(tokens))
            writer.add_add_space_prefix(self._has_space_prefix())
        # Without this key, llama.cpp guesses from the pre-tokenizer's name.
        self._special.add_special_token.setdefault("bos", False)
        self._special.add_to_gguf(writer, quiet=True)

    def _list_tokens(self) -> tuple[list[str], list[TokenType]]:
        entries = {index: (text, TokenType.NORMAL) for text, index in self._model["vocab"].items()}
        for index, (text, _) in entries.items():
            if self._is_sentencepiece and BYTE_TOKEN.fullmatch(text):
                entries[index] = (text, TokenType.BYTE)
        for token in self._tokenizer.get("added_tokens", []):
            token_type = TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
            entries[token["id"]] = (token["content"], token_type)
        # The embedding matrix may have more rows than the tokenizer has tokens.
        rows = [entries.get(i, (f"[PAD{i}]", TokenType.UNUSED)) for i in range(self._size)]
        return [text for text, _ in rows], [token_type for _, token_type in rows]

    def _compute_scores(self, tokens: list[str]) -> list[float]:
        """Score each token by its earliest merge, since llama.cpp merges the best score first."""
        merges = self._special.merges
        ranks = {merge.replace(" ", ""): rank for rank, merge in reversed(list(enumerate(merges)))}
        return [-float(ranks.get(token, len(merges))) for token in tokens]

    def _has_space_prefix(self) -> bool:
        return any(
            step["type"] == "Prepend" or step.get("prepend_scheme") in ("first", "always")
            for step in self._list_steps("normalizer") + self._list_steps("pre_tokenizer")
        )

    def _find_pre_tokenizer(self) -> str:
        steps = tuple(
            step.get("pattern", {}).get("Regex", step["type"])
            for step in self._list_steps("pre_tokenizer")
            if step.get("use_regex", True)
        )
        if steps not in PRE_TOKENIZERS:
            raise UnsupportedModelError(f"its pre-tokenizer {list(steps)} is not supported")
        return PRE_TOKENIZERS[steps]

    def _list_steps(self, stage: str) -> list[dict[str, Any]]:
        step = self._tokenizer.get(stage)
        return list(step.get("normalizers") or step.get("pretokenizers") or [step]) if step else []
