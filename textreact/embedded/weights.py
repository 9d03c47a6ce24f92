"""Resolve the name of a model to a GGUF file, downloading and converting it on first use."""

import hashlib
import json
import os
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

QUANTISATION_VARIABLE = "TEXTREACT_QUANTISATION"
CONVERTIBLE_QUANTISATIONS = ("Q4_0", "Q5_0", "Q8_0", "F16")
DEFAULT_QUANTISATION = "Q4_0"
PREFERRED_GGUF_QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q8_0")
# Smaller models lose much accuracy when quantised, and are fast without it.
MIN_QUANTISED_BYTES = 1_000_000_000
SHARD_SUFFIX = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True)
class Weights:
    path: str
    """The absolute path of a GGUF file, or of its first shard."""
    variant: str
    """The quantisation of a converted model, or the name of a GGUF file."""


def find_weights(source: str) -> Weights | None:
    """Return the weights for `source` if they need no download and no conversion."""
    path = Path(source).expanduser()
    if path.is_file():
        return Weights(str(path.absolute()), path.name)
    try:
        weights = Weights(**json.loads(_get_index_path(source).read_bytes()))
    except (OSError, ValueError):
        return None
    return weights if Path(weights.path).is_file() else None


def prepare_weights(source: str) -> Weights:
    """Return the weights for `source`. After one success, this needs no network."""
    if weights := find_weights(source):
        return weights
    from textreact.embedded.hub import HubRepository, LocalRepository

    path = Path(source).expanduser()
    repository = LocalRepository(path) if path.is_dir() else HubRepository(source)
    index_path = _get_index_path(source)
    index_path.parent.mkdir(parents=True, exist_ok=True)
    if names := select_gguf_files(repository.file_sizes):
        weights = Weights(str(repository.fetch(names) / names[0]), names[0])
    else:
        from textreact.embedded.conversion import convert_model, read_model_description

        names = [name for name in repository.file_sizes if is_weight_file(name)]
        if not names:
            raise ValueError(f"{source} has no GGUF file and no model*.safetensors file")
        quantisation = _select_quantisation(sum(repository.file_sizes[name] for name in names))
        name = re.sub(r"[^\w.-]", "-", path.name)
        output_path = index_path.with_name(f"{name}-{quantisation}-{_hash_source(source)}.gguf")
        read_model_description(repository.fetch([]))  # Refuse before downloading the weights.
        with FileLock(output_path.with_suffix(".lock")):
            if not output_path.exists():
                convert_model(repository.fetch(names), output_path, quantisation)
        weights = Weights(str(output_path), quantisation)
    index_path.write_text(json.dumps(asdict(weights)))
    return weights


def is_weight_file(name: str) -> bool:
    return bool(re.fullmatch(r"model[^/]*\.safetensors", name))


def select_gguf_files(names: Collection[str]) -> list[str]:
    """Return the shards of the GGUF model to use among `names`, or [] to use safetensors."""
    models: dict[str, list[str]] = {}
    for name in sorted(names):
        if name.endswith(".gguf") and "mmproj" not in name:  # That is an image encoder.
            models.setdefault(SHARD_SUFFIX.sub("", name), []).append(name)
    requested = _get_requested_quantisation()
    for quantisation in [requested] if requested else PREFERRED_GGUF_QUANTISATIONS:
        for name, shards in models.items():
            if re.search(rf"(^|[-._/]){re.escape(quantisation)}\.gguf$", name, re.IGNORECASE):
                return shards
    if not models or any(map(is_weight_file, names)):
        return []
    if len(models) == 1:
        return models.popitem()[1]
    raise ValueError(
        f"Cannot choose among the GGUF files {', '.join(models)}. "
        f"Append /FILE.gguf to the model's name, or set {QUANTISATION_VARIABLE} to match one."
    )


def _get_requested_quantisation() -> str:
    return os.environ.get(QUANTISATION_VARIABLE, "").strip().upper()


def _select_quantisation(source_bytes: int) -> str:
    default = DEFAULT_QUANTISATION if source_bytes >= MIN_QUANTISED_BYTES else "F16"
    quantisation = _get_requested_quantisation() or default
    if quantisation not in CONVERTIBLE_QUANTISATIONS:
        raise ValueError(
            f"{QUANTISATION_VARIABLE}={quantisation!r} is not available for safetensors; "
            f"expected one of {', '.join(CONVERTIBLE_QUANTISATIONS)}, or use a GGUF model"
        )
    return quantisation


def _hash_source(source: str) -> str:
    """Hash a hub name, or the paths and modification times of a directory's files."""
    files = sorted(file for file in Path(source).expanduser().glob("*") if file.is_file())
    identity = [(str(file.absolute()), file.stat().st_mtime_ns) for file in files] or source
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def _get_index_path(source: str) -> Path:
    """Return the file that records which weights `source` resolved to."""
    quantisation = re.sub(r"\W", "-", _get_requested_quantisation()) or "default"
    return user_cache_path("textreact") / "models" / f"{_hash_source(source)}-{quantisation}.json"
