"""Set up the models and pages of a run that is not a replay, and describe them for the report."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from textreact.evals.paper.options import ReproductionOptions
from textreact.evals.paper.wikipedia import CachedPageSource
from textreact.providers.base import Model
from textreact.providers.detection import get_capabilities
from textreact.providers.registry import describe_model, load_model
from textreact.tools.documents import DocumentIndex
from textreact.tools.pages import Page, PageSource
from textreact.tools.wikipedia import Wikipedia

DEVIATION_PREFIX = "Not the paper's setting: "
SAMPLING_TEMPERATURE = 0.7
# Longer than the tool's default, since an experiment can wait for a rate limit to expire.
RETRY_TIMEOUT_SECONDS = 180
_TOKEN_FIELDS = ("max_tokens", "max_output_tokens", "num_predict")


@dataclass
class RunMetadata:
    """The `settings` for a run's manifest, and the `notes` for its report."""

    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_deviation(self, description: str) -> None:
        self.notes.append(f"{DEVIATION_PREFIX}{description}.")


def load_paper_model(options: ReproductionOptions, temperature: float) -> Model:
    """Load a model by name, or copy a model object with the settings that it has fields for."""
    model, max_tokens = options.model, options.max_tokens
    if isinstance(model, str | None):
        return load_model(
            model, base_url=options.base_url, temperature=temperature, max_tokens=max_tokens
        )
    values = {"temperature": temperature, **dict.fromkeys(_TOKEN_FIELDS, max_tokens)}
    return model.model_copy(update={k: values[k] for k in values if k in type(model).model_fields})


def record_model(
    model: Model, options: ReproductionOptions, methods: Sequence[str], metadata: RunMetadata
) -> None:
    name, capabilities = describe_model(model), get_capabilities(model)
    if "function" in methods and not capabilities.chat:
        raise ValueError(f"The method 'function' needs a chat model, and {name} is not one")
    metadata.settings.update(model=name, chat=capabilities.chat, max_tokens=options.max_tokens)
    metadata.notes.append(
        f"{name} is a chat model: it gets the paper's prompt split into turns at each cue, after a "
        "system message that asks it to continue them. A cue that it repeats is dropped."
        if capabilities.chat
        else f"{name} is a completion model: it gets the paper's prompt byte for byte."
    )
    if "function" in methods and capabilities.emulates_tools:
        metadata.notes.append("Its tool calls for `function` are emulated with a prompt template.")
    if "temperature" not in type(model).model_fields:
        metadata.add_deviation("the model has no temperature setting")
    elif capabilities.chat:
        metadata.notes.append("The paper's temperatures are requested; some providers ignore them.")
    if options.max_tokens != (default := ReproductionOptions.max_tokens):
        metadata.add_deviation(f"a reply may have {options.max_tokens} tokens, not {default}")
    if options.samples != (default := ReproductionOptions.samples) and "cot-sc" in methods:
        metadata.add_deviation(f"CoT-SC takes {options.samples} samples, not {default}")


def create_site_source(options: ReproductionOptions, metadata: RunMetadata) -> PageSource:
    site = Wikipedia(retry_timeout=RETRY_TIMEOUT_SECONDS)
    metadata.settings["wikipedia"] = host = urlsplit(site.url).hostname
    earlier = Path(options.pages_from) if options.pages_from else None
    when = "an earlier run stored them, or else as they were" if earlier else "they were"
    metadata.notes.append(
        f"Pages are from the MediaWiki API at {host}, as {when} during this run. "
        "The authors read Wikipedia's HTML at the time of their run."
    )
    return CachedPageSource(site, options.out, earlier)


def create_corpus_source(pages: list[Page], name: str, metadata: RunMetadata) -> PageSource:
    metadata.settings["corpus"] = hashlib.sha256(ascii(pages).encode()).hexdigest()
    metadata.add_deviation(f"searches reach the {len(pages):,} pages of {name}, and not Wikipedia")
    return DocumentIndex(pages)
