"""The size of a long thread in SQLite: python benchmarks/storage.py [STEPS ...]"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver

from textreact import Agent, ScriptedModel, annotate_tool


@annotate_tool(read_only=True)
def read_page(page: int) -> str:
    """Read a page of 1 kB."""
    return f"{page:04} " * 200


def measure_storage(steps: int, path: Path) -> None:
    replies = [f"Thought: I read on.\nAction: read_page({page})" for page in range(steps)]
    model = ScriptedModel([*replies, "Final Answer: Done."])
    with SqliteSaver.from_conn_string(str(path)) as saver:
        agent = Agent(model, [read_page], max_steps=steps + 1, checkpointer=saver)
        assert agent.run("Read the book.", "book").usage.tool_calls == steps
        started = time.process_time()
        agent.last_run("book")
        open_seconds = time.process_time() - started
    megabytes = path.stat().st_size / 1e6
    print(f"{steps} steps: {megabytes:.1f} MB, opened in {open_seconds:.2f} CPU seconds")


if __name__ == "__main__":
    for count in sys.argv[1:] or ["50", "500", "2000"]:
        with TemporaryDirectory() as directory:
            measure_storage(int(count), Path(directory, "thread.sqlite"))
