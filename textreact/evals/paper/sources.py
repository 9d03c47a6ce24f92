"""The authors' prompts and data: downloaded at a pinned commit, or read from `data`."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from textreact.evals.data_files import (
    download_file,
    find_data_file,
    parse_json,
    parse_json_lines,
    read_text,
)

REPOSITORY = "https://raw.githubusercontent.com/ysymyth/ReAct"
COMMIT = "6bdb3a1fd38b8188fc7ba4102969fe483df8fdc9"
NOTEBOOK = "hotpotqa.ipynb"
CHECKSUMS = {
    "data/hotpot_dev_v1_simplified.json": (
        "05001dcdeb2b2b2243a88f23daaf8de9237494cd387e13bc25854d3e031101d3"
    ),
    "data/paper_dev.jsonl": "41158707810008747946bf23471e82df53e77a513524b9e3ec1c2e674ef5ef8c",
    "prompts/alfworld_3prompts.json": (
        "a10976b4ae99f4802aa9e621933bb71065ae103f2bd273a24466ab1005fbc45a"
    ),
    "prompts/fever.json": "bfd7793d8766e020a817c8a56b2228f230298fb161f9fa87fa543b4b38d46c03",
    "prompts/prompts_naive.json": (
        "f35e8c17bbd620b90857712484c51005f5440641a37cff0b042b82ac7f3d71b5"
    ),
    # The checksum of the instruction, which is the only part of the notebook that is used.
    NOTEBOOK: "e876b72e2e1682222edbc4277ce1a0c32317363a0067c33f43b4dd6bdb756d85",
}


class PaperFiles:
    """Reads files by their path in the authors' repository, and records their `checksums`."""

    def __init__(self, data: str | Path | None) -> None:
        self.data = data
        self.checksums: dict[str, str] = {}

    @property
    def modified_files(self) -> list[str]:
        return [name for name, checksum in self.checksums.items() if checksum != CHECKSUMS[name]]

    def read_prompt(self, name: str, key: str) -> str:
        prompts = parse_json(self._read_file(name), name)
        if not isinstance(prompts, dict) or not isinstance(text := prompts.get(key), str):
            raise ValueError(f"{name} has no prompt named {key}.")
        return text

    def read_records(self, name: str) -> Any:
        return (parse_json_lines if name.endswith(".jsonl") else parse_json)(
            self._read_file(name), name
        )

    def read_instruction(self) -> str:
        """Return the text that precedes the authors' HotpotQA examples."""
        if self.data is None:
            url = f"{REPOSITORY}/{COMMIT}/{NOTEBOOK}"
            path = download_file(url, CHECKSUMS[NOTEBOOK], _extract_instruction)
            return self._record_checksum(NOTEBOOK, read_text(path))
        path = find_data_file(
            self.data, NOTEBOOK, *_list_relative_paths("prompts/hotpotqa_instruction.txt")
        )
        text = read_text(path)
        return self._record_checksum(
            NOTEBOOK,
            _extract_instruction(text.encode()).decode() if path.name == NOTEBOOK else text,
        )

    def _read_file(self, name: str) -> str:
        if self.data is None:
            path = download_file(f"{REPOSITORY}/{COMMIT}/{name}", CHECKSUMS[name])
        else:
            path = find_data_file(self.data, *_list_relative_paths(name))
        return self._record_checksum(name, read_text(path))

    def _record_checksum(self, name: str, text: str) -> str:
        # Hash the decoded text, so that a clone with Windows line endings is the same data.
        self.checksums[name] = hashlib.sha256(text.encode()).hexdigest()
        return text


def _list_relative_paths(name: str) -> list[str]:
    """Return the file's path in a clone, in the parent of `react/`, and in `react/`."""
    flat = name.removeprefix("data/")
    return list(dict.fromkeys([name, f"react/{flat}", flat]))


def _extract_instruction(notebook: bytes) -> bytes:
    try:
        code = "".join("".join(cell["source"]) for cell in json.loads(notebook)["cells"])
        return str(re.findall(r'^instruction = """(.*?)"""', code, re.M | re.S)[0]).encode()
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{NOTEBOOK} is not a notebook that sets `instruction`.") from None
