"""A small mock of the authors' repository, and models that record what they are sent."""

import json

from langchain_core.language_models import LLM
from pydantic import Field

INSTRUCTION = "Use Search, Lookup and Finish. \nExamples follow.\n"
REACT = (
    "\n{label}: Where does the Tagus end?\n"
    "Thought 1: I open the river's page.\nAction 1: Search[Tagus]\n"
    "Observation 1: The Tagus is a river.\nIt is long.\n"
    "Thought 2: Now its mouth.\nAction 2: Lookup[ends]\n"
    "Observation 2: (Result 1 / 1) It ends at Lisbon. \n"
    "Thought 3: That is it.\nAction 3: Finish[Lisbon]\n"
)
# The first row of the authors' shuffle.
FIRST = "3687"
PAGES = {
    "Oslo": "Oslo is a city. It is in Norway. It has a fjord.\n\n== Old times ==\n"
    "It was once Christiania. It burned in 1624. The fjord froze in 1966.",
    "Mercury": "Mercury may refer to: a planet, or a metal.",
    "Mercury (planet)": "Mercury is the nearest planet to the Sun.",
}


def build_repository_files():
    """Return the files by path. Every answer is Oslo, and every claim is supported."""

    def build_prompts(label, shots):
        texts = {key: f"<{key}>\n" for key in ("webqa", "cotqa", "webact")}
        texts["webthink"] = REACT.format(label=label)
        return json.dumps({f"{key}_simple{shots}": text for key, text in texts.items()})

    questions = [{"question": f"Q{n}?", "answer": "Oslo", "type": "bridge"} for n in range(7405)]
    claims = [json.dumps({"claim": f"C{n}.", "label": "SUPPORTS"}) for n in range(7405)]
    code = f'import json\ninstruction = """{INSTRUCTION}"""\nprint(instruction)'
    return {
        "data/hotpot_dev_v1_simplified.json": json.dumps(questions),
        "data/paper_dev.jsonl": "\n".join(claims) + "\n",
        "prompts/prompts_naive.json": build_prompts("Question", 6),
        "prompts/fever.json": build_prompts("Claim", 3),
        "hotpotqa.ipynb": json.dumps({"cells": [{"source": code.splitlines(keepends=True)}]}),
    }


class MockCompletionModel(LLM):
    """A completion model that ignores stops. Copies share `replies` and `calls`."""

    replies: list
    calls: list = Field(default_factory=list)
    temperature: float = 1.0
    max_tokens: int = 256

    @property
    def _llm_type(self):
        return "completions"

    @property
    def prompts(self):
        return [call["prompt"] for call in self.calls]

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        sampling = (self.temperature, self.max_tokens)
        self.calls.append({"prompt": prompt, "stop": stop, "sampling": sampling})
        reply = self.replies[len(self.calls) - 1]
        if isinstance(reply, Exception):
            raise reply
        return reply
