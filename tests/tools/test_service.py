import threading

import pytest

from tests.tools.services import serve
from textreact.tools.service import Service, ServiceError


def test_a_request_is_retried_after_the_retry_after_delay(monkeypatch):
    delays, replies = [], [(429, "<html>", {"Retry-After": 7}), (503, "", {}), {"ok": 1}]
    monkeypatch.setattr("textreact.tools.service.time.sleep", delays.append)
    with serve(lambda *_: replies.pop(0)) as server:
        assert Service("Site").get(server.url, {}) == {"ok": 1}
    assert delays == [7, 2]


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        ((429, "<html>", {"Retry-After": 3600}), r"Site is busy \(HTTP 429\)", 1),
        ((429, "<html>", {"Retry-After": 0}), "busy", 4),
        ((403, "<html>", {}), r"sent no data \(HTTP 403\)", 1),
        ((500, {}, {}), r"failed \(HTTP 500\)", 1),
        ({"error": {"code": "x", "info": "Bad title."}}, "refused the request: Bad title.", 1),
        ((400, {"error": True, "reason": "Bad date."}, {}), "refused the request: Bad date.", 1),
    ],
)
def test_failures_name_their_cause(reply, cause, requests):
    with serve(lambda *_: reply) as server, pytest.raises(ServiceError, match=cause):
        Service("Site").get(server.url, {})
    assert len(server.requests) == requests


def test_an_unresponsive_server_times_out():
    release = threading.Event()
    with serve(lambda *_: release.wait(5)) as server:
        with pytest.raises(ServiceError, match="did not answer in 0.05 s"):
            Service("Site", timeout=0.05).get(server.url, {})
        release.set()


def test_a_key_in_the_address_is_sent_but_never_shown():
    with serve(lambda *_: {}) as server:
        Service("Site").get(f"{server.url}/?apikey=secret", {"q": "a&b"})
    assert server.requests[0][1] == {"apikey": "secret", "q": "a&b"}
    with pytest.raises(ServiceError, match="cannot be reached") as raised:
        Service("Site").get(f"{server.url}/?apikey=secret", {})
    assert "secret" not in str(raised.value)
