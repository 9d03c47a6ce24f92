"""Authentication, the checks on Host and Origin, and what must not leak."""

import asyncio

import httpx
import pytest

from tests.providers.wire import MockError, serve
from tests.server.scripts import CHAT, build_body

KEY = "client-key-1234"
PAGE_ORIGIN = "http://localhost:3000"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost"}, 200),
        ({"host": "[::1]:8400"}, 200),
        ({"host": "[::1]"}, 200),
        ({"host": "rebound.example:8400"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"origin": PAGE_ORIGIN}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_web_page_is_refused(server, headers, status):
    model = server.serve_replies("5")
    assert server.http.post(CHAT, json=build_body(CHAT), headers=headers).status_code == status
    assert len(model.requests) == (status == 200)


def test_remote_client_needs_a_key_whatever_its_host_header(server):
    server.serve_replies()
    transport = httpx.ASGITransport(server.app, client=("192.0.2.1", 5000))  # In process.
    request = httpx.Request("GET", "http://localhost/v1/models")
    assert asyncio.run(transport.handle_async_request(request)).status_code == 403


def test_allowed_origin_gets_cors_headers(server):
    server.serve_replies("5", allowed_origins=[PAGE_ORIGIN], api_key=KEY)
    headers = {"origin": PAGE_ORIGIN, "x-api-key": KEY}
    preflight = {"origin": PAGE_ORIGIN, "access-control-request-method": "POST"}
    for response in (
        server.http.options(CHAT, headers=preflight),
        server.http.post(CHAT, json=build_body(CHAT, stream=True), headers=headers),
    ):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == PAGE_ORIGIN
    assert server.http.get("/v1/models", headers=headers | {"origin": "null"}).status_code == 403


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/models", {"authorization": f"Bearer {KEY}", "host": "models.example"}, 200),
        ("/v1/models", {"x-api-key": KEY}, 200),
        ("/v1/models", {"x-api-key": "é".encode()}, 401),
        ("/v1/models", {"authorization": f"Bearer {KEY[:-1]}"}, 401),
        ("/v1/models", {}, 401),
        ("/health", {}, 200),
    ],
)
def test_api_key_is_required(server, path, headers, status):
    server.serve_replies(api_key=KEY)
    assert server.http.get(path, headers=headers).status_code == status


@pytest.mark.parametrize("status", [400, 401, 404])
def test_keys_and_prompts_do_not_leak(server, monkeypatch, caplog, status):
    monkeypatch.setenv("TEXTREACT_API_KEY", "upstream-key-5678")
    with serve([MockError(status, "upstream-key-5678 sent: private question")]) as upstream:
        server.serve_model(upstream.load_model("openai"), api_key=KEY)
        body = build_body(CHAT, "private question")
        response = server.http.post(CHAT, json=body, headers={"x-api-key": KEY})
    assert response.status_code == (400 if status == 400 else 502)
    assert "upstream-key" not in response.text + caplog.text
    assert caplog.text and "private question" not in caplog.text
    assert KEY not in str(upstream.requests[0].headers)
