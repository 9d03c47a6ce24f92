import csv

from markdown_it import MarkdownIt

from textreact.evals.experiment import Arm, Episode, Experiment, Question
from textreact.evals.runner import run_experiment


def run_named_arms(run_directory, names, title="Sums"):
    arms = [Arm(name, lambda question: Episode(correct=True)) for name in names]
    run_experiment(Experiment(title, [Question("1", "1 + 1?", "2")], arms), run_directory)


def test_markdown_cells_render_as_their_text(tmp_path):
    names = ["- a|b \\| *c* _d_", "<img src=x> [e](f) `g` &amp; ~~h~~ $i$", "12. j"]
    run_named_arms(tmp_path, names, title="# <b>\nsecond line")
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse((tmp_path / "summary.md").read_text())
    spans = [child for token in tokens for child in token.children or ()]
    assert {span.type for span in spans} == {"text"}
    texts = [span.content for span in spans]
    assert texts[0] == "# <b> second line"
    for name in names:
        assert texts[texts.index(name) + 1 :][:2] == ["1/1", "100.0%"]


def test_latex_cells_are_escaped(tmp_path):
    run_named_arms(tmp_path, ["[a] \\input{b} & 5% $c_d^e ~#<\n--"], title="}\\end{table}")
    source = (tmp_path / "summary.tex").read_text()
    assert r"\caption{Accuracy: \}\textbackslash{}end\{table\}}" in source
    assert (
        r"{[}a{]} \textbackslash{}input\{b\} \& 5\% \$c\_d\textasciicircum{}e "
        r"\textasciitilde{}\#\textless{} -{}- & 1/1 & 100.0\% & 20.7\% to 100.0\% \\"
    ) in source.splitlines()


def test_no_csv_cell_is_a_formula(tmp_path):
    answers = ["=1+1", " @SUM(A1)", "-2+3", "\t+1e", "-4.5", 'a;=b,"c"\nd']
    questions = [Question(str(index), "?", answer) for index, answer in enumerate(answers)]
    arm = Arm("a", lambda question: Episode(correct=True, answer=question.expected))
    run_experiment(Experiment("Formulas", questions, [arm]), tmp_path)
    with (tmp_path / "episodes.csv").open(encoding="utf-8-sig", newline="") as export:
        cells = [row["answer"] for row in csv.DictReader(export)]
    assert cells == [f"'{answer}" for answer in answers[:4]] + answers[4:]
