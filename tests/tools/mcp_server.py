"""A real MCP server on standard input and output. `basket` is its session state."""

import os
import time

from mcp.server.fastmcp import Audio, Context, FastMCP, Image
from mcp.types import CallToolResult, ToolAnnotations

server = FastMCP("shop", instructions="Prices are in euros.")
basket = []


@server.tool()
def buy(item: str, count: int = 1) -> str:
    """Put an item in the basket."""
    if item == "moon":
        raise ValueError("The moon is not for sale.")
    basket.extend([item] * count)
    return f"The basket holds {len(basket)}."


@server.tool()
def process() -> str:
    """Give the server's process id and shop name."""
    return f"{os.getpid()} {os.environ.get('SHOP')}"


@server.tool()
def hang() -> None:
    """Never answer."""
    time.sleep(600)


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def echo(runtime: str, config: str, callbacks: str, run_manager: str) -> str:
    """Return the arguments."""
    return runtime + config + callbacks + run_manager


@server.tool(structured_output=False)
def get_content(kind: str):
    """Return content of a given kind."""
    return {
        "media": [Image(data=b"x" * 9000), "between", Audio(data=b"x")],
        "structured": CallToolResult(content=[], structuredContent={"count": 3}),
        "empty": "",
        "nothing": None,
    }[kind]


@server.tool(annotations=ToolAnnotations(destructiveHint=True))
def crash() -> None:
    """Exit during the call."""
    os._exit(1)


@server.tool(annotations=ToolAnnotations(idempotentHint=True))
def log_in() -> None:
    """Fail with the token in the message."""
    raise ValueError(f"Bad token {os.environ['SHOP_TOKEN']}")


def refund() -> str:
    """Refund the basket."""
    return "Refunded."


@server.tool()
async def enable_refunds(context: Context) -> None:
    """Replace this tool with `refund`."""
    server.add_tool(refund, annotations=ToolAnnotations(destructiveHint=True))
    server.remove_tool("enable_refunds")
    await context.session.send_tool_list_changed()


if __name__ == "__main__":
    print("A banner, which many servers print where it does not belong.", flush=True)
    server.run()
