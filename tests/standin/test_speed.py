"""With `speed`, a stream is billed as a vendor bills it: for its input, and for what it has generated."""

import asyncio
import time
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web

from testkit.standin import create_app

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
everywhere = pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])


@pytest.fixture
async def client():
    """Served as in the cluster. aiohttp's test server would cancel a handler whose client has left."""
    runner = web.AppRunner(create_app())
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    headers = {"api-key": "k", "anthropic-version": "2023-06-01"}
    async with aiohttp.ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}", headers=headers) as session:
        yield session
    await runner.cleanup()


async def post(client, path, directive, *, stream=True):
    turns = [{"role": "user", "content": f"[standin {directive}]"}]
    said = {"input": turns} if path == RESPONSES else {"messages": turns, "max_tokens": 128_000}
    return await client.post(path, json={"model": "standin", "stream": stream} | said)


async def wait_until(check):
    for _ in range(1000):
        if await check():
            return
        await asyncio.sleep(0.01)
    pytest.fail("waited too long")


async def billed_calls(client):
    return (await (await client.get("/bill/k")).json())["count"]


async def billed_output(client):
    bill = await (await client.get("/bill/k")).json()
    [call] = bill["calls"]
    cost = Decimal(call["input_tokens"] + 10 * call["output_tokens"]) / 1_000_000
    assert Decimal(bill["totalUSD"]) == Decimal(call["amountUSD"]) == cost > 0
    return call["output_tokens"]


@everywhere
@pytest.mark.parametrize(("stream", "words"), [(True, ""), (True, "reasoning=1000"), (False, "")])
async def test_a_reply_takes_its_time_and_is_billed_in_full(client, path, stream, words):
    began = time.monotonic()
    await (await post(client, path, f"output=1000 speed=10000 {words}", stream=stream)).read()
    assert time.monotonic() - began >= 0.1
    assert await billed_output(client) == 1000


@pytest.mark.parametrize(("path", "opening_events"), [(CHAT, 1), (RESPONSES, 4), (MESSAGES, 2)])
@pytest.mark.parametrize("pieces", [0, 3])
async def test_a_cut_stream_is_billed_for_what_it_sent(client, path, opening_events, pieces):
    response = await post(client, path, f"output=1000 chunks=10 speed=10000 cut={opening_events + pieces}")
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.read()
    assert await billed_output(client) == 100 * pieces


@everywhere
async def test_a_stream_stops_generating_when_its_client_leaves(client, path):
    began = time.monotonic()
    response = await post(client, path, "output=100000 speed=1000")
    await wait_until(lambda: billed_output(client))
    response.close()
    lasted = time.monotonic() - began

    await asyncio.sleep(0.5)  # only time can show that nothing more is generated
    assert await billed_output(client) < 1000 * (lasted + 0.2)


@pytest.mark.parametrize(("stream", "output"), [(True, 0), (False, 1000)])
async def test_a_call_is_on_the_bill_before_its_reply_begins(client, stream, output):
    waiting = asyncio.create_task(post(client, MESSAGES, "output=1000 speed=10000 delay=1", stream=stream))
    await wait_until(lambda: billed_calls(client))
    assert await billed_output(client) == output
    assert not waiting.done()
    await (await waiting).read()
