from datetime import date, time

import openpyxl
import pytest

from textreact.evals.tasks.question_file import read_questions

EXPECTED = [("1", "Who, in a word; won?", ["Zoë"]), ("2", "What is 5 / 2?", ["2.50"])]
ROWS = (
    '{"question": "Who, in a word; won?", "answer": "Zoë"}',
    ('{"Question": "What is 5 / 2?", "ANSWER": 2.50}'),
)


def write_and_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_questions(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer\n"Who, in a word; won?",Zoë\nWhat is 5 / 2?,2.50'),
        (
            "a.csv",
            '\ufeffAnswer; Question \r\nZoë;"Who, in a word; won?"\r\n2.50;What is 5 / 2?\r\n',
        ),
        (
            "a.csv",
            "Quiz,,\n\ninput,expected_answer,\n,,\n"
            '"Who, in a word; won?",Zoë,\nWhat is 5 / 2?,2.50,\n',
        ),
        ("a.tsv", "QUESTION\tnote\tANSWER\rWho, in a word; won?\t\tZoë\rWhat is 5 / 2?\tx\t2.50\r"),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(ROWS)),
        ("a.json", "\n".join(ROWS)),
        (
            "a.md",
            "# Quiz\n\n| **Question** | Answer |\n|:--|--:|\n| Who, in a word; won? | Zoë |\n"
            "\nMore:\n\n| **Question** | Answer |\n|-|-|\nWhat is 5 / 2? | 2.50\n\nThe end.\n",
        ),
        ("a.JSON", f"[{', '.join(ROWS)}]"),
        ("a.json", f'{{"name": "Quiz", "questions": [{", ".join(ROWS)}]}}'),
    ],
)
def test_file_formats_give_the_same_questions(tmp_path, name, content):
    assert [(q.id, q.text, q.data) for q in write_and_read(tmp_path, name, content)] == EXPECTED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'question\tanswer\n"Hamlet" was by a|b?\tyes'),
        ("a.tsv", 'question\tanswer\n"""Hamlet"" was by a|b?"\tyes'),
        ("a.md", '|question|answer|\n|---|---|\n|"Hamlet" was by a\\|b?|yes|'),
    ],
)
def test_leading_quotation_mark_is_text(tmp_path, name, content):
    [question] = write_and_read(tmp_path, name, content)
    assert (question.text, question.expected) == ('"Hamlet" was by a|b?', "yes")


def test_workbook_cells_are_read_as_typed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes without a table"])
    sheet = workbook.create_sheet("Quiz")
    sheet.append(["A title"])
    sheet.append([None, "Question", "Answer"])
    for value in [0.07, 2134, 18.0, 0.1 + 0.2, date(2024, 3, 5), time(14, 30), True, "東京"]:
        sheet.append([None, "What?", value, "a comment"])
    sheet["C3"].number_format, sheet["C4"].number_format = "0%", "00000"
    workbook.copy_worksheet(sheet).sheet_state = "hidden"
    workbook.save(tmp_path / "a.xlsx")
    expected = ["7%", "02134", "18", "0.3", "2024-03-05", "14:30", "True", "東京"]
    assert [question.expected for question in read_questions(tmp_path / "a.xlsx")] == expected
    sheet["C5"] = "#DIV/0!"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="row 5 of sheet 'Quiz' has no answer"):
        read_questions(tmp_path / "a.xlsx")


def test_ids_groups_and_several_accepted_answers(tmp_path):
    row = '{"id": "q7", "category": "geo", "question": "Where?", "answers": ["NYC", 0]}'
    [question] = write_and_read(tmp_path, "a.jsonl", row)
    assert (question.id, question.group, question.data) == ("q7", "geo", ["NYC", "0"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "q,a\nWho?,Me", 'no line is a header with the columns "question" and "answer"'),
        ("a.csv", "question,answer\n", "no questions"),
        ("a.csv", 'question,answer\n"Two\nlines?",1\nWho?,', "line 4 has no answer"),
        ("a.csv", "question,answer\nSum?,17,777", "line 2 has more cells"),
        ("a.csv", 'question,answer\n"Who?,Me\nWhy?,So', "line 2 cannot be read"),
        ("a.csv", "question,answer,Answer\nWho?,Me,You", 'two columns are headed "answer"'),
        ("a.csv", "question;answer\nHalf?;0,5\nSum?;1.234", "1.234 is ambiguous"),
        ("a.csv", "question,answer\nWho?,Zoë".encode("cp1252"), "not UTF-8"),
        ("a.jsonl", f"{ROWS[0]}\n{{oops}}", "line 2 is not JSON"),
        ("a.md", "question|answer\n-|-\nIs a|b true?|yes", "line 3 has more cells"),
        ("a.xlsx", "question,answer", "cannot be read as an Excel workbook"),
        ("a.json", '["Who?"]', "item 1 should be like"),
        ("a.json", '[{"answer": 1}]', "item 1 has no question"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        write_and_read(tmp_path, name, content)
