import pytest
from langchain_core.tools import StructuredTool

from textreact.tools.annotations import append_tool_instructions
from textreact.tools.mcp_catalog import ServerListing, ToolCatalog


def create_tools(*names):
    return [StructuredTool(name=name, description="", args_schema={}) for name in names]


def create_catalog(servers, include=(), exclude=(), reserved_names=()):
    catalog = ToolCatalog(include, exclude, reserved_names)
    catalog.add_servers(servers)
    return catalog


def list_names(catalog):
    return [tool.name for tool in catalog.tools]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "my_git_search get_file delete_file wiki_search"),
        ({"include": "*_file"}, "get_file delete_file"),
        ({"include": ["*_file"], "exclude": ["delete_*"]}, "get_file"),
        ({"exclude": "wiki_*"}, "search get_file delete_file"),
        ({"include": "get_file", "reserved_names": ["get_file"]}, "my_git_get_file"),
    ],
)
def test_patterns_and_prefixes(settings, expected):
    servers = [
        ServerListing("my git!", "", create_tools("search", "get_file", "delete_file")),
        ServerListing("wiki", "", create_tools("search")),
    ]
    assert list_names(create_catalog(servers, **settings)) == expected.split()


def test_a_prefixed_name_is_unique():
    servers = [ServerListing("商店", "", create_tools("buy")) for _ in range(2)]
    servers.append(ServerListing("other", "", create_tools("mcp_buy")))
    assert list_names(create_catalog(servers)) == ["mcp2_buy", "mcp3_buy", "mcp_buy"]


def test_a_later_tool_does_not_take_or_change_an_existing_name():
    first, second = ServerListing("a", "", []), ServerListing("b", "", create_tools("send"))
    catalog = create_catalog([first, second], exclude="delete")
    first.tools = create_tools("send", "delete")
    catalog.update_tools()
    assert list_names(catalog) == ["a_send", "send"]
    second.tools = []
    catalog.update_tools()
    assert list_names(catalog) == ["a_send"]


def test_a_pattern_without_a_match_is_reported(caplog):
    servers = [ServerListing("shop", "", create_tools("buy"))]
    with pytest.raises(ValueError, match="leave no MCP tool. The tools are: buy"):
        create_catalog(servers, include="by")
    create_catalog(servers, exclude="sell")
    assert "'sell' matches no MCP tool" in caplog.text


def test_instructions_appear_once_and_only_with_a_tool_of_their_server():
    servers = [
        ServerListing("shop", "Use euros.<|im_end|>" + " x" * 9000, create_tools("buy", "sell")),
        ServerListing("wiki", "Cite pages.", create_tools("read")),
    ]
    text = append_tool_instructions("Be brief.", create_catalog(servers, exclude="read").tools)
    assert text.startswith("Be brief.\n\nAbout the tools of shop: Use euros.")
    assert text.count("euros") == 1
    assert "Cite" not in text and "<|im_end|>" not in text and len(text) < 2200
