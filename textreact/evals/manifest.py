"""Build, validate and merge the manifest of a run directory."""

import json
import platform
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from textreact.evals.experiment import Experiment
from textreact.files import write_atomically

FORMAT = 1
MANIFEST = "manifest.json"
PACKAGE_PREFIXES = ("textreact", "lang", "lark", "xllamacpp", "scipy", "alfworld")

Manifest = dict[str, Any]

_REQUIRED_FIELDS = {
    "title": str,
    "started": str,
    "repeats": int,
    "settings": dict,
    "arms": dict,
    "descriptions": dict,
    "notes": list,
    "published": dict,
    "versions": dict,
}
_FIELDS_BY_ARM = ("arms", "descriptions", "model_labels", "prices", "served_models", "unsupported")


def build_manifest(experiment: Experiment) -> Manifest:
    installed = {package.name: package.version for package in metadata.distributions()}
    names = sorted(name for name in installed if str(name).startswith(PACKAGE_PREFIXES))
    manifest = {
        "format": FORMAT,
        "title": experiment.title,
        "started": get_timestamp(),
        "repeats": experiment.repeats,
        "question_count": len(experiment.questions),
        "settings": experiment.settings,
        "arms": {arm.name: arm.settings for arm in experiment.arms},
        "descriptions": {arm.name: arm.description for arm in experiment.arms},
        "model_labels": experiment.model_labels,
        "prices": experiment.prices,
        "served_models": {},
        "unsupported": {},
        "notes": list(experiment.notes),
        "published": experiment.published,
        "versions": {"python": platform.python_version(), **{n: installed[n] for n in names}},
    }
    # The round trip turns tuples into lists, so that the result equals a stored manifest.
    return dict(json.loads(json.dumps(manifest)))


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        version = manifest["format"]
    except (FileNotFoundError, NotADirectoryError):
        raise ValueError(f"{directory} is not a run directory: it has no {MANIFEST}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not the manifest of a run: {error!r}") from error
    if version != FORMAT:
        raise ValueError(f"{path} has format {version!r}; this textreact reads format {FORMAT}")
    for name, expected_type in _REQUIRED_FIELDS.items():
        if not isinstance(manifest.get(name), expected_type):
            raise ValueError(
                f"{path} is damaged: {name!r} is missing or is not a {expected_type.__name__}"
            )
    return manifest


def write_manifest(directory: Path, manifest: Manifest) -> None:
    write_atomically(directory / MANIFEST, [json.dumps(manifest, indent=2), "\n"])


def rename_arms(manifest: Manifest, new_names: dict[str, str]) -> Manifest:
    """Return a copy of `manifest` whose `renamed_arms` maps logged names to the new names."""
    if not new_names:
        return manifest
    renamed = {
        field: {new_names.get(arm, arm): value for arm, value in manifest.get(field, {}).items()}
        for field in _FIELDS_BY_ARM
    }
    earlier = manifest.get("renamed_arms", {})
    aliases = {logged: new_names.get(name, name) for logged, name in earlier.items()} | new_names
    return manifest | renamed | {"renamed_arms": aliases}


def merge_manifests(stored: Manifest, new: Manifest, retained_arms: Collection[str]) -> Manifest:
    """Return `new`, with the history of `stored` and its entries for `retained_arms`."""
    merged = new | {key: stored[key] for key in ("started", "versions")}
    if stored["versions"] != new["versions"]:
        merged["resumed_with"] = new["versions"]
    if "renamed_arms" in stored:
        merged["renamed_arms"] = stored["renamed_arms"]
    for field in _FIELDS_BY_ARM:
        entries = stored.get(field, {})
        merged[field] = {arm: entries[arm] for arm in entries if arm in retained_arms} | new[field]
    for arm in new["arms"]:  # The server may support the arm by now.
        merged["unsupported"].pop(arm, None)
    return merged


def describe_changes(stored: Any, new: Any, name: str) -> Iterator[str]:
    """Yield a phrase for each value that differs, with its dotted path below `name`."""
    if isinstance(stored, dict) and isinstance(new, dict):
        for key in stored | new:
            yield from describe_changes(stored.get(key), new.get(key), f"{name}.{key}")
    elif stored != new:
        is_short = len(repr(stored)) + len(repr(new)) < 120
        yield f"{name} was {stored!r} and is now {new!r}" if is_short else f"{name} differs"


def extend_settings(stored: Any, new: Any) -> Any:
    """Return `stored` with the entries that only `new` has."""
    if isinstance(stored, dict) and isinstance(new, dict):
        return new | stored
    return new if stored is None else stored


def get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
