from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from tests.scripts import call, create_scripted_agent, get_sent_text, render_reply
from textreact import Agent, ScriptedModel
from textreact.styles.function import FunctionStyle
from textreact.styles.trimming import build_request_within_limit, estimate_request_tokens
from textreact.text.toolset import Toolset


def page(n: int) -> str:
    return f"page{n} " + "word " * 400


def create_reading_agent(mode, steps, room):
    replies = [
        render_reply(step, mode) for step in [*(call("page", n=n) for n in range(steps)), "ok"]
    ]
    model = ScriptedModel(replies, profile={"max_input_tokens": room})
    return Agent(model, [page], mode=mode, instructions="Obey.", examples=[], max_steps=200)


def test_old_observations_are_removed_first(mode):
    agent = create_reading_agent(mode, 6, room=1600)
    run = agent.run("Read on")
    assert all(part in get_sent_text(agent) for part in ("Obey.", "Read on", "page4", "page5"))
    assert "page0" not in get_sent_text(agent)
    assert get_sent_text(agent).count("Next.") == 6
    assert run.steps[0].observations == [page(0)]


def test_old_steps_are_removed_before_the_question(mode):
    agent = create_reading_agent(mode, 60, room=1200)
    assert agent.run("Read on").status == "answered"
    assert all(part in get_sent_text(agent) for part in ("Obey.", "Read on", page(59)))
    assert get_sent_text(agent).count("Next.") < 60


def test_one_large_result_is_cut(mode):
    agent = create_reading_agent(mode, 1, room=400)
    assert agent.run("Read on").status == "answered"
    assert "page0" in get_sent_text(agent) and "truncated" in get_sent_text(agent)


def test_question_that_cannot_fit_is_refused(mode):
    agent = create_reading_agent(mode, 1, room=500)
    run = agent.run("word " * 1000)
    assert (run.status, agent.model.requests) == ("context_limit", [])


def test_overflow_error_shortens_the_prompt(mode):
    steps = [call("page", n=0), call("page", n=1), ContextOverflowError("too long"), "ok"]
    agent = create_scripted_agent(mode, steps, [page])
    assert agent.run("Read on").answer == "ok"
    assert "page0" not in get_sent_text(agent) and "page1" in get_sent_text(agent)


def build_thread(turn_count):
    messages = [SystemMessage("Be brief.")]
    for index in range(turn_count):
        tool_call = {"name": "page", "args": {"n": index}, "id": str(index)}
        messages += [HumanMessage(f"question{index} ?"), AIMessage("", tool_calls=[tool_call])]
        messages += [ToolMessage(page(index), tool_call_id=str(index)), AIMessage(f"answer{index}")]
    return messages


def test_long_thread_keeps_its_latest_turns_and_the_current_results(mode):
    agent = create_reading_agent(mode, 2, room=3000)
    agent.run([*build_thread(300), HumanMessage("Read on")])
    sent = get_sent_text(agent)
    assert all(part in sent for part in ("Obey.", "Be brief.", "Read on", page(0), page(1)))
    assert all(f"answer{index}" in sent for index in range(290, 300))
    assert "answer200" not in sent


def test_current_results_do_not_displace_a_short_conversation(mode):
    agent = create_reading_agent(mode, 6, room=1600)
    agent.run([*build_thread(3), HumanMessage("Read on")])
    assert "question0" in get_sent_text(agent) and page(5) in get_sent_text(agent)


class RecordingStyle(FunctionStyle):
    def __init__(self):
        super().__init__(Toolset([]))
        self.history_lengths = []

    def request(self, messages, last):
        self.history_lengths.append(len(messages))
        return super().request(messages, last)


def test_long_thread_fills_the_context_with_a_stable_prefix_and_bounded_work():
    style, thread, first_questions = RecordingStyle(), build_thread(1040), set()
    for turn_count in range(1000, 1040):
        request = build_request_within_limit(style, thread[: 4 * turn_count + 2], False, 4000)
        assert 2900 < estimate_request_tokens(request) <= 4000
        first_questions.add(request.prompt[1].text)
    assert len(first_questions) <= 8
    assert max(style.history_lengths) < len(thread) / 4
