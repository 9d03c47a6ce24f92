"""A small task that needs no download: an invented shop, whose facts no model can know."""

from langchain_core.tools import ToolException

from textreact.evals.experiment import Question
from textreact.evals.prompts import load_examples, render_prompt
from textreact.evals.tasks.answers import AnswerTask, Judge
from textreact.evals.tasks.tool_source import ToolSource
from textreact.tools.annotations import annotate_tool
from textreact.tools.calculator import calculator

PRODUCTS = {
    "kettle": (46, 18, "Halvorsen"),
    "lantern": (37, 143, "Okonkwo"),
    "hammock": (89, 26, "Brightwell"),
    "compass": (23, 211, "Tamura"),
    "tent": (317, 14, "Lindqvist"),
    "stove": (128, 57, "Ferreira"),
    "rope": (12, 95, "Dunmore"),
}
QUESTIONS = {
    "one tool": [
        ("What is 613 times 29?", "17777"),
        ("What is 9184 divided by 56?", "164"),
        ("Who supplies the hammock?", "Brightwell"),
        ("What is the price of the tent?", "317"),
        ("How many of the compass are in stock?", "211"),
    ],
    "several tools": [
        ("What do 17 of the lantern cost?", "629"),
        ("What is the whole stock of the stove worth?", "7296"),
        ("How much more does the tent cost than the hammock?", "228"),
        ("How many of the lantern are left in stock after 68 are sold?", "75"),
        ("Who supplies the cheaper of the kettle and the compass?", "Tamura"),
    ],
    "no tool": [
        ("What is the capital of Japan?", "Tokyo"),
        ("Which planet is closest to the Sun?", "Mercury"),
    ],
}


@annotate_tool(read_only=True)
def product(name: str) -> str:
    """Look up a product's price, stock and supplier."""
    key = name.strip().lower().removeprefix("the ").removesuffix("s")
    if key not in PRODUCTS:
        raise ToolException(render_prompt("shop_unknown_product", PRODUCTS))
    return render_prompt("shop_product", key, *PRODUCTS[key])


def load_task(judge: Judge) -> AnswerTask:
    return AnswerTask(
        title="The built-in shop task",
        questions=[
            Question(f"{group} {number}", text, answer, group, [answer])
            for group, pairs in QUESTIONS.items()
            for number, (text, answer) in enumerate(pairs, 1)
        ],
        judge=judge,
        tool_source=ToolSource([calculator, product]),
        examples=load_examples("builtin"),
        agent_options={"max_steps": 4},
        notes=["So few questions can show only a very large difference."],
    )
