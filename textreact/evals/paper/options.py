"""The validated keyword arguments of `reproduce`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from textreact.evals.paper.tasks import BENCHMARKS
from textreact.providers.base import Model

TASKS = (*BENCHMARKS, "alfworld")
POOLED = "pooled"


@dataclass(frozen=True, kw_only=True)
class ReproductionOptions:
    """The keyword arguments of `reproduce`. The defaults are the paper's."""

    task: str
    out: Path
    methods: str | Sequence[str] | None = None
    model: Model | str | None = None
    base_url: str | None = None
    data: str | Path | None = None
    corpus: str | Path | None = None
    pages_from: str | Path | None = None
    replay: str | Path | None = None
    limit: int | None = None
    samples: int = 21
    max_tokens: int = 100
    examples: Sequence[int] = (1, 0)

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"task={self.task!r} must be one of {', '.join(TASKS)}")
        for name in ("limit", "samples", "max_tokens"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"{name}={value} must be at least 1")
        if len(self.examples) != 2 or len({*self.examples} & {0, 1, 2}) != 2:
            raise ValueError(f"examples={self.examples!r} must be two of 0, 1 and 2")
        pages = self.corpus or self.pages_from
        if self.replay and (self.model is not None or self.base_url or pages):
            raise ValueError("replay takes no model, base_url, corpus or pages_from")
        if self.corpus and self.pages_from:
            raise ValueError("corpus and pages_from cannot both be given")
        if pages and self.task == "alfworld":
            raise ValueError("corpus and pages_from do not apply to task='alfworld'")
        if self.corpus == POOLED and self.task != "hotpotqa":
            raise ValueError(f"corpus={POOLED!r} covers only questions of HotpotQA")
