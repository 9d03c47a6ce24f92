"""The deadline, tested with the real clients. This also checks each `http_client_paths`."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from langchain_core.exceptions import ModelTimeoutError
from langchain_core.messages import HumanMessage

from tests.generation.test_endpoint import ANSWER, all_providers, create_agent
from tests.providers.wire import MockError, MockResponse, serve
from textreact import TextToolModel
from textreact.generation.endpoint import Endpoint
from textreact.providers.connections import ConnectionMonitor
from textreact.styles.choice import PlainStyle

STALLS = {
    "before_headers": MockResponse(stall="headers"),
    "mid_stream": MockResponse("Thought:", finish=None, stall="silent"),
    "pings": MockResponse("Thought:", finish=None, stall="pings"),
    "whitespace": MockResponse(repeated_suffix=" "),
}


def read_reply(endpoint, timeout, method="stream"):
    deadline = time.monotonic() + timeout
    items = getattr(endpoint, method)(PlainStyle([], {}), [HumanMessage("Hi")], deadline=deadline)

    async def collect_items():
        return [item async for item in items]

    return list(items) if method == "stream" else asyncio.run(collect_items())


@all_providers
@pytest.mark.parametrize("stall", STALLS)
@pytest.mark.parametrize("method", ["stream", "astream"])
def test_deadline_closes_the_connection(provider, stall, method):
    with serve([MockResponse("Hi"), STALLS[stall]]) as server:
        endpoint = Endpoint(server.load_model(provider))
        read_reply(endpoint, 60)  # The first request is slowed by the client's lazy imports.
        with pytest.raises(ModelTimeoutError, match="No reply"):
            read_reply(endpoint, 0.5, method)
        assert server.disconnected.wait(3)


def test_model_timeout_closes_the_connection(ask):
    with serve([STALLS["pings"]]) as server:
        run = ask(create_agent(server.load_model("openai"), model_timeout=2), "2+3?")
        assert "ModelTimeoutError" in run.error and server.disconnected.wait(3)


def test_model_timeout_closes_the_connection_of_a_wrapped_model():
    with serve([STALLS["pings"]]) as server:
        model = TextToolModel(server.load_model("openai"), examples=[])
        run = create_agent(model, mode="function", model_timeout=3).run("2+3?")
        assert "ModelTimeoutError" in run.error and server.disconnected.wait(3)


def test_cancellation_that_a_client_discards_is_raised_again():
    async def read_chunk():
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(ConnectionMonitor([], None).wait_for(read_chunk()))


def test_deadline_does_not_affect_a_concurrent_request_on_the_same_client():
    def reply(request):
        if "2+3?" not in request:
            return STALLS["mid_stream"]
        server.disconnected.wait(10)
        return MockResponse(ANSWER)

    with serve(reply) as server, ThreadPoolExecutor() as pool:
        model = server.load_model("openai")
        other = pool.submit(model.invoke, "2+3?")
        with pytest.raises(ModelTimeoutError):
            read_reply(Endpoint(model), 1)
        assert other.result().text == ANSWER
    assert len(server.requests) == 2


def test_retry_that_would_pass_the_deadline_is_not_awaited():
    with (
        serve([MockError(429, "Slow down", {"Retry-After": "50"})]) as server,
        pytest.raises(ModelTimeoutError, match="retry in 50 s.*Slow down"),
    ):
        read_reply(Endpoint(server.load_model("openai")), 30)


def test_infinite_deadline_is_accepted():
    with serve([MockResponse("Hi")]) as server:
        assert read_reply(Endpoint(server.load_model("openai")), float("inf"))[-1].reply.final
