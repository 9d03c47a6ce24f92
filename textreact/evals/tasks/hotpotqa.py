"""HotpotQA (Yang et al. 2018, CC BY-SA 4.0), searched in the pooled paragraphs of 500 questions."""

import html
import json
from pathlib import Path

from textreact.agent.results import Run
from textreact.evals.data_files import (
    compute_sha256,
    download_file,
    find_data_file,
    read_json_lines,
)
from textreact.evals.experiment import Episode, Question
from textreact.evals.prompts import load_examples, render_prompt
from textreact.evals.scoring import compute_f1, is_exact_match
from textreact.evals.tasks.answers import AnswerTask, Judge
from textreact.evals.tasks.tool_source import ToolSource
from textreact.tools.documents import DocumentIndex, documents_tool, read_documents
from textreact.tools.pages import Page, split_passages

OFFICIAL_FILE = "hotpot_dev_distractor_v1.json"
# The authors' server is often unreachable, so a mirror comes first. The checksum covers both.
URLS = (
    "https://huggingface.co/datasets/RAGLAB/data/resolve/"
    f"c33b09b7fa5099b89830e84f9bdff78329268d9b/eval_datasets/HotPotQA/{OFFICIAL_FILE}",
    f"http://curtis.ml.cmu.edu/datasets/hotpot/{OFFICIAL_FILE}",
)
SHA256 = "4e9ecb5c8d3b719f624d66b60f8d56bf227f03914f5f0753d6fa1b359d7104ea"
RELATIVE_PATHS = (
    "hotpotqa/questions.jsonl",
    "questions.jsonl",
    f"hotpotqa/{OFFICIAL_FILE}",
    OFFICIAL_FILE,
)
QUESTION_COUNT = 500
HIT_COUNT, PASSAGE_CHARS = 2, 400


def load_data(data: str | Path | None) -> tuple[list[Question], list[Page], dict[str, str]]:
    """Return the first development questions, their paragraphs, and the files' checksums."""
    files = [find_data_file(data, *RELATIVE_PATHS) if data else download_file(URLS, SHA256)]
    if files[0].name == OFFICIAL_FILE:
        rows = json.loads(files[0].read_bytes())[:QUESTION_COUNT]
        texts = {title: "".join(sentences) for row in rows for title, sentences in row["context"]}
        pages = [Page(html.unescape(title), text) for title, text in texts.items()]
    else:
        files.append(find_data_file(files[0].parent, "corpus.jsonl"))
        rows, pages = read_json_lines(files[0]), read_documents(files[1])
    questions = [
        Question(str(index), row["question"], row["answer"], row["type"], [row["answer"]])
        for index, row in enumerate(rows)
    ]
    return questions, pages, {file.name: compute_sha256(file) for file in files}


def load_task(data: str | Path | None, judge: Judge | None = None) -> AnswerTask:
    """Without a `judge`, answers are scored by HotpotQA's own metrics."""
    questions, pages, checksums = load_data(data)
    index = DocumentIndex(
        Page(page.title, passage)
        for page in pages
        for passage in split_passages(page.text, PASSAGE_CHARS)
    )
    notes = [
        f"A search gives the best {HIT_COUNT} passages of {len(pages):,} paragraphs, pooled from "
        f"{len(questions):,} development questions. This is neither HotpotQA's distractor "
        "setting nor its full-Wikipedia one.",
    ]
    if not judge:
        notes.append("Accuracy is HotpotQA's exact match, and the mean score is its F1.")
    return AnswerTask(
        title="HotpotQA",
        questions=questions,
        judge=judge or _score_run,
        tool_source=ToolSource([documents_tool(index, limit=HIT_COUNT)]),
        output_instructions=render_prompt("bare_answer"),
        examples=load_examples("hotpotqa"),
        agent_options={"max_steps": 5},
        notes=notes,
        settings={"sha256": checksums, "hits": HIT_COUNT, "passage_chars": PASSAGE_CHARS},
    )


def _score_run(question: Question, run: Run) -> Episode:
    answer = run.answer or ""
    correct = bool(answer) and is_exact_match(answer, question.expected)
    return Episode.from_run(run, correct=correct, score=compute_f1(answer, question.expected))
