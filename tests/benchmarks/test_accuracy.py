import httpx

from benchmarks.accuracy import MAX_MODEL_CALLS, measure_accuracy
from benchmarks.serving import serve_model
from textreact import ScriptedModel


def test_the_server_forwards_messages_and_stop_sequences():
    model, replies = ScriptedModel(["Hello"]), []
    with serve_model(model, replies) as url:
        request = {"messages": [{"role": "user", "content": "Hi"}], "stop": ["Observation:"]}
        response = httpx.post(f"{url}/chat/completions", json=request).json()
    assert response["choices"][0]["message"]["content"] == replies[0].text == "Hello"
    assert (model.requests[0].messages[0].text, model.requests[0].stop) == ("Hi", ["Observation:"])


def test_an_answer_counts_only_within_the_allowed_calls():
    def count_correct(extra_call_count):
        replies = ["Action: nothing()", "Action: multiply(1, 2)"] * MAX_MODEL_CALLS
        model = ScriptedModel([*replies[:extra_call_count], "Final Answer: Rome"] * 16)
        return measure_accuracy("textreact", model, "harbour").correct_count

    assert (count_correct(MAX_MODEL_CALLS - 1), count_correct(MAX_MODEL_CALLS)) == (1, 0)
