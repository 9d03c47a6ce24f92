import threading

import httpx
import pytest

from tests.server.scripts import build_reply
from textreact import ScriptedModel, TextToolModel
from textreact.server.app import create_app
from textreact.server.listener import create_server, format_url, open_listener


class LoopbackServer:
    """One uvicorn server for all tests. Each test installs its own application."""

    def __init__(self, url, http):
        self.url, self.http = url, http

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)

    def serve_model(self, model, **settings):
        self.app = create_app(TextToolModel(model, examples=[]), model_name="small", **settings)
        return model

    def serve_replies(self, *steps, **settings):
        return self.serve_model(ScriptedModel(list(map(build_reply, steps))), **settings)


@pytest.fixture(scope="session")
def server():
    with open_listener("127.0.0.1", 0, None) as listener:
        url = format_url(listener)
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            loopback_server = LoopbackServer(url, http)
            uvicorn_server = create_server(loopback_server)
            thread = threading.Thread(target=uvicorn_server.run, args=[[listener]], daemon=True)
            thread.start()
            yield loopback_server
            uvicorn_server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def sdk_clients(server):
    """The SDK clients by package name. They validate every response against their types."""
    clients = {}

    def get_client(package_name):
        if package_name not in clients:
            package = pytest.importorskip(package_name)
            client_type, path = {"openai": ("OpenAI", "/v1"), "anthropic": ("Anthropic", "")}[
                package_name
            ]
            clients[package_name] = getattr(package, client_type)(
                base_url=server.url + path,
                api_key="unused",
                max_retries=0,
                _strict_response_validation=True,
            )
        return clients[package_name]

    yield get_client
    for client in clients.values():
        client.close()
