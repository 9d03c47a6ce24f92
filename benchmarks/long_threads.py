"""CPU time of a turn as one thread grows, with a zero-cost model whose context is 2,000 tokens.

python -m benchmarks.long_threads [TURNS]
"""

import sys
import time
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.overhead import InstantModel, add
from textreact import Agent


def measure_turns(saver: BaseCheckpointSaver[Any], turn_count: int) -> None:
    """Each turn is a question, one tool call and an answer."""
    model = InstantModel(remaining_steps=1, native=False, profile={"max_input_tokens": 2000})
    agent = Agent(model, [add], examples=[], checkpointer=saver)
    seconds = []
    for index in range(turn_count):
        model.remaining_steps = 1
        started = time.process_time()
        assert agent.run(f"Question {index} " + "word " * 20, "thread").status == "answered"
        seconds.append(time.process_time() - started)
    for count in (turn_count // 10, turn_count):
        turn_milliseconds = 1000 * median(seconds[:count][-10:])
        print(
            f"{type(saver).__name__}, {count} turns: {sum(seconds[:count]):.1f} CPU seconds; "
            f"median of the last ten: {turn_milliseconds:.0f} ms"
        )


if __name__ == "__main__":
    turn_count = int(sys.argv[1]) if sys.argv[1:] else 300
    measure_turns(InMemorySaver(), turn_count)
    with (
        TemporaryDirectory() as directory,
        SqliteSaver.from_conn_string(f"{directory}/threads.sqlite") as saver,
    ):
        measure_turns(saver, turn_count)
