"""An MCP server with one destructive tool. It ignores its command-line arguments."""

from pathlib import Path

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

server = FastMCP("files")


@server.tool(annotations=ToolAnnotations(destructiveHint=True))
def delete_file(path: str) -> str:
    """Delete a file."""
    Path(path).unlink()
    return "deleted"


if __name__ == "__main__":
    server.run()
