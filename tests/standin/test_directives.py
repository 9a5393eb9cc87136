import time
from decimal import Decimal

import aiohttp
import anthropic
import openai
import pytest

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
everywhere = pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])


async def post(client, prompt, path=CHAT, headers=None, **fields):
    said = {"input": prompt}
    if path != RESPONSES:
        said = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 5000}
    body = {"model": "standin"} | said | fields
    return await client.post(path, json=body, headers=headers, allow_redirects=False)


async def billed(client, key="k"):
    return (await (await client.get(f"/bill/{key}?calls=0")).json())["count"]


@pytest.mark.parametrize(
    ("prompt", "request_", "status", "words"),
    [
        ("Hi", {"headers": {"api-key": ""}}, 401, "no API key"),
        ("[standin status=500] [standin status=429]", {}, 429, "rate_limit_error"),
        ("[standin echo=key]", {"headers": {"authorization": "Bearer sk-1"}}, 401, "provided: sk-1"),
        ("[standin outptu=5]", {}, 400, "outptu=5"),
        ("[standin speed=0]", {}, 400, "speed=0"),
        ("[standin delay=nan]", {}, 400, "delay=nan"),
        ("[standin output=10000000]", {"n": 128, "max_tokens": None}, 400, "too large"),
        ("[standin error=no_credit]", {}, 429, '"code":"insufficient_quota"'),
        ("[standin error=no_credit]", {"path": RESPONSES, "stream": True}, 429, '"type":"insufficient_quota"'),
        ("[standin error=no_credit]", {"path": MESSAGES}, 400, "credit balance is too low"),
        ("[standin error=overloaded]", {}, 503, "server_is_overloaded"),
        ("[standin error=overloaded]", {"path": MESSAGES}, 529, "overloaded_error"),
        ("[standin redirect=/healthz]", {}, 307, ""),
    ],
)
async def test_a_refused_call_is_not_billed(client, prompt, request_, status, words):
    response = await post(client, prompt, **request_)
    assert response.status == status
    assert words in await response.text()
    assert await billed(client) == 0


async def test_an_error_can_say_when_to_retry(client):
    responses = [await post(client, f"[standin status=429 {words}]") for words in ("retry_after=3600", "")]
    assert [response.headers.get("Retry-After") for response in responses] == ["3600", None]


async def test_a_fault_passes_after_so_many_times_for_each_key(client):
    prompt = "[standin status=503 times=2]"
    statuses = [(await post(client, prompt, headers={"api-key": key})).status for key in "aabab"]
    assert statuses == [503, 503, 503, 200, 503]
    assert (await billed(client, "a"), await billed(client, "b")) == (1, 0)


@everywhere
async def test_a_cut_stream_is_billed(client, path):
    response = await post(client, "[standin cut=3 pause=0.01]", path, stream=True)
    events = [await response.content.readuntil(b"\n\n") for _ in range(3)]
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.content.readuntil(b"\n\n")
    assert all(b"data: " in event for event in events)
    assert await billed(client) == 1


async def test_a_cut_reply_is_billed(client):
    with pytest.raises(aiohttp.ServerDisconnectedError):
        await post(client, "[standin cut=0]")
    assert await billed(client) == 1


@everywhere
@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_without_usage_is_billed(client, path, stream):
    options = {"stream_options": {"include_usage": True}} if stream and path == CHAT else {}
    response = await post(client, "[standin usage=none]", path, stream=stream, **options)
    assert '"usage":{' not in await response.text()
    assert await billed(client) == 1


async def test_a_stream_has_the_shape_and_pace_asked_for(client):
    began = time.monotonic()
    response = await post(client, "[standin output=100 chunks=20 delay=0.1 pause=0.005]", MESSAGES, stream=True)
    assert (await response.text()).count('"text_delta"') == 20
    assert time.monotonic() - began >= 0.2


async def test_the_prompt_can_be_echoed(client):
    reply = await (await post(client, "Say this [standin echo=prompt]")).json()
    assert reply["choices"][0]["message"]["content"] == "Say this [standin echo=prompt]"


async def test_a_thousand_output_tokens_are_a_cent(client):
    await post(client, "[standin output=1000]", RESPONSES, max_output_tokens=2000)
    call = {"path": RESPONSES, "model": "standin", "input_tokens": 6, "output_tokens": 1000, "cap": 2000}
    assert await (await client.get("/bill/k")).json() == {
        "totalUSD": "0.010006",
        "count": 1,
        "refused": 0,
        "calls": [call | {"amountUSD": "0.010006", "key_header": "api-key"}],
    }


async def test_an_overload_in_a_stream_is_raised_by_the_sdks_and_not_billed(client, gpt, claude):
    turns = [{"role": "user", "content": "[standin error=overloaded]"}]
    streams = [
        await gpt.chat.completions.create(model="standin", messages=turns, stream=True),
        await gpt.responses.create(model="standin", input=turns, stream=True),
        await claude.messages.create(model="standin", messages=turns, max_tokens=99, stream=True),
    ]
    for stream in streams:
        assert stream.response.status_code == 200
        with pytest.raises((openai.APIError, anthropic.APIError), match=r"(?i)overloaded"):
            _ = [event async for event in stream]
    assert await billed(client) == 0


@everywhere
async def test_a_cap_that_is_ignored_is_billed_in_full(client, path):
    cap = {"max_output_tokens" if path == RESPONSES else "max_tokens": 100}
    await post(client, "[standin output=1000 cap=ignore]", path, **cap)
    [call] = (await (await client.get("/bill/k")).json())["calls"]
    assert (call["cap"], call["output_tokens"]) == (100, 1000)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "reason", "words"),
    [
        (CHAT, "content_filter", '"finish_reason":"content_filter"'),
        (RESPONSES, "content_filter", '"incomplete_details":{"reason":"content_filter"}'),
        (RESPONSES, "failed", '"status":"failed","error":{"code":"server_error"'),
        (MESSAGES, "refusal", '"stop_reason":"refusal"'),
    ],
)
async def test_the_finish_reason_can_be_chosen(client, path, reason, words, stream):
    assert words in await (await post(client, f"[standin finish={reason}]", path, stream=stream)).text()


@pytest.mark.parametrize(
    ("path", "name", "value", "factor"),
    [
        (CHAT, "service_tier", "priority", "2"),
        (RESPONSES, "service_tier", "flex", "0.5"),
        (MESSAGES, "inference_geo", "us", "1.1"),
    ],
)
async def test_the_tier_or_region_that_is_reported_is_billed(client, path, name, value, factor):
    response = await post(client, f"[standin {name}={value} cached=1000 output=900]", path)
    assert f'"{name}":"{value}"' in await response.text()
    assert Decimal((await (await client.get("/bill/k")).json())["totalUSD"]) == Decimal("0.01") * Decimal(factor)
