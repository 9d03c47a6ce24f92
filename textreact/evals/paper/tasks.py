"""The paper's three tasks: their questions, and the prompt of each method."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textreact.evals.experiment import Question
from textreact.evals.paper import alfworld
from textreact.evals.paper.environment import PaperEnvironment
from textreact.evals.paper.examples import parse_alfworld_example, parse_wikipedia_examples
from textreact.evals.paper.sources import PaperFiles
from textreact.evals.paper.style import AlfworldStyle, AnswerStyle, PaperStyle, StepStyle
from textreact.evals.paper.wikipedia import WikipediaEnvironment
from textreact.evals.prompts import render_prompt
from textreact.evals.task import Task
from textreact.styles.factory import PromptConfig
from textreact.tools.pages import PageSource

SAMPLE_SEED = 233
# The size of HotpotQA's dev set. The authors sample the same number of FEVER's rows.
POPULATION_SIZE = 7405
_AGENT_OPTIONS = {
    "max_repairs": 1,
    "max_repeats": None,
    "final_call": False,
    "check_grounding": False,
    "review_calls": False,
    "tool_timeout": None,
    "max_observation_chars": None,
    "max_parallel_tools": 1,
}


class PaperTask(Task):
    """A task whose `questions` are the paper's sample, and whose prompt depends on the method."""

    sample_size: int
    sample_note: str

    def __init__(self, title: str, questions: Sequence[Question], max_steps: int) -> None:
        options = _AGENT_OPTIONS | {"max_steps": max_steps}
        super().__init__(title=title, questions=questions, agent_options=options)

    @abstractmethod
    def create_environment(
        self, question: Question, method: str = "react", source: PageSource | Sequence[str] = ()
    ) -> PaperEnvironment:
        """`source` provides the pages, or the recorded observation of each step."""

    @abstractmethod
    def get_question(self, question_id: str) -> Question:
        """Return any question of the data set, including one outside the sample."""

    @abstractmethod
    def describe_prompt(self, method: str) -> Any:
        """Return what `method` sends besides the question, as JSON data for the manifest."""

    @abstractmethod
    def create_style(self, method: str, question: Question, chat: bool) -> PaperStyle: ...

    @abstractmethod
    def create_function_prompt(self, question: Question) -> PromptConfig:
        """Return the instructions and ReAct's examples, for function calling."""


@dataclass(frozen=True)
class WikipediaBenchmark:
    title: str
    data_file: str
    text_key: str
    answer_key: str
    prompts_file: str
    example_count: int
    fallback_steps: int


BENCHMARKS = {
    "hotpotqa": WikipediaBenchmark(
        title="HotpotQA",
        data_file="data/hotpot_dev_v1_simplified.json",
        text_key="question",
        answer_key="answer",
        prompts_file="prompts/prompts_naive.json",
        example_count=6,
        fallback_steps=7,
    ),
    "fever": WikipediaBenchmark(
        title="FEVER",
        data_file="data/paper_dev.jsonl",
        text_key="claim",
        answer_key="label",
        prompts_file="prompts/fever.json",
        example_count=3,
        fallback_steps=5,
    ),
}
_PROMPT_KEYS = {
    "standard": "webqa",
    "cot": "cotqa",
    "cot-sc": "cotqa",
    "act": "webact",
    "react": "webthink",
    "function": "webthink",
}


class WikipediaTask(PaperTask):
    sample_size = 500
    sample_note = "The questions are from the authors' sample of 500, in their order."

    def __init__(self, name: str, files: PaperFiles, methods: Sequence[str]) -> None:
        self._benchmark = benchmark = BENCHMARKS[name]
        self._label, self._is_hotpotqa = benchmark.text_key.title(), name == "hotpotqa"
        self._function_instructions = render_prompt(f"paper_{name}_instructions")
        self._rows = files.read_records(benchmark.data_file)
        self._prompts = {
            method: files.read_prompt(
                benchmark.prompts_file, f"{_PROMPT_KEYS[method]}_simple{benchmark.example_count}"
            )
            for method in methods
        }
        if self._is_hotpotqa and "react" in methods:
            self._prompts["react"] = files.read_instruction() + self._prompts["react"]
        indices = list(range(POPULATION_SIZE))
        random.Random(SAMPLE_SEED).shuffle(indices)
        questions = [self.get_question(str(index)) for index in indices[: self.sample_size]]
        super().__init__(benchmark.title, questions, max_steps=7)

    def create_environment(
        self, question: Question, method: str = "react", source: PageSource | Sequence[str] = ()
    ) -> PaperEnvironment:
        return WikipediaEnvironment(
            question,
            self._label,
            source,
            has_named_tools=method == "function",
            reports_f1=self._is_hotpotqa,
        )

    def get_question(self, question_id: str) -> Question:
        keys = self._benchmark.text_key, self._benchmark.answer_key
        try:
            row = self._rows[int(question_id)]
            text, answer = (str(row[key]) for key in keys)
        except (LookupError, TypeError):
            raise ValueError(
                f"{self._benchmark.data_file} has no row {question_id} with {' and '.join(keys)}"
            ) from None
        group = row.get("type", "") if self._is_hotpotqa else answer
        return Question(question_id, text, answer, group)

    def describe_prompt(self, method: str) -> Any:
        instructions = [self._function_instructions] if method == "function" else []
        return "\n".join([*instructions, self._prompts[method]])

    def create_style(self, method: str, question: Question, chat: bool) -> PaperStyle:
        prompt = self._prompts[method]
        if method in ("act", "react"):
            return StepStyle(prompt, chat=chat, has_thoughts=method == "react")
        return AnswerStyle(prompt, chat=chat, has_thoughts=method != "standard", label=self._label)

    def create_function_prompt(self, question: Question) -> PromptConfig:
        return PromptConfig(
            mode="function",
            instructions=self._function_instructions,
            examples=parse_wikipedia_examples(self._prompts["function"], self._label),
        )


class AlfworldTask(PaperTask):
    sample_size = 134
    sample_note = "The games are ALFWorld's unseen ones, with the six types in rotation."

    def __init__(self, files: PaperFiles, methods: Sequence[str], examples: Sequence[int]) -> None:
        super().__init__("ALFWorld", alfworld.load_games(files.data), max_steps=49)
        self._games = {game.id: game for game in self.questions}
        self._example_texts = {
            (method, game_type): [
                files.read_prompt(
                    "prompts/alfworld_3prompts.json",
                    f"{'act' if method == 'act' else 'react'}_{game_type}_{index}",
                )
                for index in examples
            ]
            for method in methods
            for game_type in alfworld.GAME_TYPES.values()
        }

    def create_environment(
        self, question: Question, method: str = "react", source: PageSource | Sequence[str] = ()
    ) -> PaperEnvironment:
        return alfworld.AlfworldEnvironment(question.data)

    def get_question(self, question_id: str) -> Question:
        if question_id not in self._games:
            raise ValueError(f"ALFWorld has no unseen game {question_id!r}")
        return self._games[question_id]

    def describe_prompt(self, method: str) -> Any:
        return {name: self._render_prompt(method, name) for name in alfworld.GAME_TYPES.values()}

    def create_style(self, method: str, question: Question, chat: bool) -> PaperStyle:
        return AlfworldStyle(self._render_prompt(method, question.group), chat=chat)

    def create_function_prompt(self, question: Question) -> PromptConfig:
        texts = self._example_texts["function", question.group]
        return PromptConfig(
            mode="function",
            instructions=render_prompt("paper_alfworld_instructions"),
            examples=[parse_alfworld_example(text) for text in texts],
        )

    def _render_prompt(self, method: str, game_type: str) -> str:
        return render_prompt("paper_alfworld_prompt", self._example_texts[method, game_type])
