"""Chat templates with tools, on the real server."""

import json

from benchmarks.embedded_tiny import write_tiny_model
from tests.embedded.conftest import SMALL
from tests.providers.test_local import add
from textreact import LocalModel
from textreact.embedded.hub import HubRepository
from textreact.providers.detection import get_capabilities

TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}"
    "{% for call in m.tool_calls or [] %}<tool_call>"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TEMPLATE_WITHOUT_CALLS = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}{{ m.content }}{% endfor %}"
)


def create_model(directory, chat_template):
    (directory / "tokenizer_config.json").write_text(json.dumps({"chat_template": chat_template}))
    return LocalModel(model=str(directory), max_tokens=40)


def test_calls_can_be_forbidden_for_a_template_that_omits_them(tmp_path):
    model = create_model(write_tiny_model("llama", tmp_path), TEMPLATE_WITHOUT_CALLS)
    assert not get_capabilities(model).emulates_tools
    tool = {"name": "a", "description": "", "parameters": {}}
    reply = model.bind_tools([tool], tool_choice="none").invoke("Hi", max_tokens=4)
    assert reply.text and not reply.tool_calls


def test_the_server_parses_calls_in_the_templates_format(small, tmp_path):
    for path in HubRepository(SMALL).fetch([]).iterdir():
        if path.name != "tokenizer_config.json":
            (tmp_path / path.name).symlink_to(path)
    model = create_model(tmp_path, TEMPLATE)
    assert not get_capabilities(model).emulates_tools
    history = []
    for call_id in "1", "2":
        call = {"name": "add", "args": {"a": 2, "b": 3}, "id": call_id}
        history += [("user", "Go."), {"role": "assistant", "content": "", "tool_calls": [call]}]
    reply = model.bind_tools([add], tool_choice="any").invoke([*history, ("user", "Go.")])
    assert (reply.tool_calls[0]["name"], reply.tool_calls[0]["args"]) == ("add", {"a": 2, "b": 3})
    assert reply.tool_calls[0]["id"] and not reply.text
