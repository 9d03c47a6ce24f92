"""`textreact serve`."""

import gc
from importlib.util import find_spec
from typing import Annotated

import typer

from textreact.cli.common import (
    DEFAULT_MAX_TOOL_TOKENS,
    BaseUrl,
    Checks,
    Constrain,
    DialectName,
    MaxToolTokens,
    clean_errors,
    print_note,
)

DEFAULT_PORT = 8400


def serve(
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="NAME", help="A model name, as for ask.")
    ] = "local",
    base_url: BaseUrl = None,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Any address except loopback requires an API key."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = (
        DEFAULT_PORT
    ),
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", envvar="TEXTREACT_SERVE_API_KEY", help="The key that clients must send."
        ),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Accept requests from web pages at this origin."),
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The number of requests that use the model at a time.",
            show_default="4 for the embedded model, else 256",
        ),
    ] = None,
    model_timeout: Annotated[
        float, typer.Option(min=0.01, help="The timeout of one upstream reply, in seconds.")
    ] = 300,
    dialect: DialectName = "call",
    constrain: Constrain = True,
    checks: Checks = True,
    max_tool_tokens: MaxToolTokens = DEFAULT_MAX_TOOL_TOKENS,
) -> None:
    """Give a model tool calling behind the OpenAI and Anthropic APIs."""
    with clean_errors():
        if not (find_spec("starlette") and find_spec("uvicorn")):
            raise ImportError("This command needs the extra `serve`: pip install '.[serve]'")
        from textreact.server.app import create_app
        from textreact.server.listener import create_server, format_url, open_listener
        from textreact.text_tool_model.model import TextToolModel

        # The port is opened first, so that a conflict is reported before a model is downloaded.
        with open_listener(host, port, api_key) as listener:
            tool_model = TextToolModel(
                model,
                base_url=base_url,
                dialect=dialect,
                constrain=constrain,
                check_grounding=checks,
                review_calls=None if checks else False,
                max_tool_tokens=max_tool_tokens,
                model_timeout=model_timeout,
            )
            app = create_app(
                tool_model,
                model_name=model,
                api_key=api_key,
                allowed_origins=allow_origin or (),
                concurrency=concurrency,
            )
            url = format_url(listener)
            print_note(f"Serving {model}. Base URL: {url}/v1 (OpenAI) or {url} (Anthropic)")
            gc.freeze()  # A full collection of the imported modules would stall every stream.
            create_server(app).run([listener])
