import time

import aiohttp
import pytest

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
TURNS = {"model": "standin", "messages": [{"role": "user", "content": "Hi"}]}


async def call(client, path=CHAT, key="k", **fields):
    return await client.post(path, json=TURNS | {"max_tokens": 100} | fields, headers={"api-key": key})


async def begin(client, fault, **settings):
    response = await client.put("/outage/k", json={"fault": fault} | settings)
    assert response.status == 200, await response.text()


async def billed_and_refused(client, key="k"):
    bill = await (await client.get(f"/bill/{key}")).json()
    return bill["count"], bill["refused"]


@pytest.mark.parametrize(
    ("fault", "request_", "status", "words"),
    [
        ("down", {}, 503, "server_error"),
        ("down", {"path": MESSAGES, "stream": True}, 503, "api_error"),
        ("rate_limit", {}, 429, "rate_limit_exceeded"),
        ("no_credit", {}, 429, "insufficient_quota"),
        ("no_credit", {"path": MESSAGES}, 400, "credit balance is too low"),
        ("overloaded", {"path": MESSAGES, "stream": True}, 200, "overloaded_error"),
        ("overloaded", {"path": MESSAGES}, 529, "overloaded_error"),
    ],
)
async def test_an_outage_refuses_one_key_until_it_ends(client, fault, request_, status, words):
    await begin(client, fault)
    response = await call(client, **request_)
    assert (response.status, response.headers.get("Retry-After")) == (status, None)
    assert words in await response.text()
    await call(client, key="other", **request_)
    assert (await billed_and_refused(client), await billed_and_refused(client, "other")) == ((0, 1), (1, 0))

    await client.delete("/outage/k")
    assert (await call(client, **request_)).status == 200
    assert await billed_and_refused(client) == (1, 1)


async def test_a_rate_limit_can_say_when_to_retry(client):
    await begin(client, "rate_limit", retry_after=3600)
    assert (await call(client)).headers["Retry-After"] == "3600"


async def test_a_slow_provider_answers_late_and_bills(client):
    await begin(client, "slow", seconds=0.2)
    began = time.monotonic()
    assert (await call(client)).status == 200
    assert time.monotonic() - began >= 0.2
    assert await billed_and_refused(client) == (1, 0)


async def test_only_streams_are_cut(client):
    await begin(client, "cut", events=2)
    response = await call(client, MESSAGES, stream=True)
    assert b"message_start" in await response.content.readuntil(b"\n\n")
    assert b"content_block_start" in await response.content.readuntil(b"\n\n")
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.content.readuntil(b"\n\n")
    assert (await (await call(client, MESSAGES)).json())["stop_reason"] == "end_turn"
    assert await billed_and_refused(client) == (2, 0)


@pytest.mark.parametrize(("fault", "status"), [("down", 503), ("rate_limit", 200), ("cut", 200)])
async def test_tokens_are_counted_unless_the_provider_is_down(client, fault, status):
    await begin(client, fault)
    assert (await client.post("/v1/messages/count_tokens", json=TURNS)).status == status


async def test_the_seed_picks_the_share_of_calls_that_fail(client):
    async def statuses(seed):
        await begin(client, "down", share=0.5, seed=seed)
        return [(await call(client)).status for _ in range(40)]

    first = await statuses(1)
    assert 10 < first.count(503) < 30
    assert first == await statuses(1) != await statuses(2)


@pytest.mark.parametrize("body", ["", '{"fault": "dwon"}', '{"fault": "down", "share": 2}', '{"fault": "cut", "n": 1}'])
async def test_an_outage_that_cannot_be_read_is_refused(client, body):
    assert (await client.put("/outage/k", data=body)).status == 400
    assert (await call(client)).status == 200
