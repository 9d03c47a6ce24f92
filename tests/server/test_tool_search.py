import pytest

from tests.scripts import call
from tests.server.scripts import PATHS, build_body, build_tool


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_a_tool_search_does_not_reach_the_client(server, path, stream):
    model = server.serve_replies(call("find_tools", query="150"), call("add_150", a=2, b=3))
    tools = [build_tool(path, f"add_{index}") for index in range(200)]
    response = server.http.post(path, json=build_body(path, tools=tools, stream=stream))
    assert "add_150" in response.text and "find_tools" not in response.text
    assert ["add_150(a: int" in r.messages[-1].text for r in model.requests] == [False, True]
