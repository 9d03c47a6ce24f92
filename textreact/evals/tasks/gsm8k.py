"""GSM8K (Cobbe et al. 2021, MIT): school word problems, with the calculator."""

from pathlib import Path

from textreact.evals.data_files import (
    compute_sha256,
    download_file,
    find_data_file,
    read_json_lines,
)
from textreact.evals.experiment import Question
from textreact.evals.prompts import load_examples
from textreact.evals.tasks.answers import AnswerTask, Judge
from textreact.evals.tasks.tool_source import ToolSource
from textreact.tools.calculator import calculator

URL = (
    "https://raw.githubusercontent.com/openai/grade-school-math/"
    "3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl"
)
SHA256 = "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"
RELATIVE_PATHS = ("gsm8k/test.jsonl", "grade_school_math/data/test.jsonl", "test.jsonl")


def load_task(data: str | Path | None, judge: Judge) -> AnswerTask:
    path = find_data_file(data, *RELATIVE_PATHS) if data else download_file(URL, SHA256)
    questions = []
    for index, row in enumerate(read_json_lines(path)):
        answer = row["answer"].rpartition("####")[2].strip()
        questions.append(Question(str(index), row["question"], answer, data=[answer]))
    return AnswerTask(
        title="GSM8K",
        questions=questions,
        judge=judge,
        tool_source=ToolSource([calculator]),
        examples=load_examples("gsm8k"),
        settings={"sha256": {path.name: compute_sha256(path)}},
    )
