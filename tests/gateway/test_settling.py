"""A reply does not wait for its cost to be booked. Whatever depends on that cost does."""

import asyncio

import pytest

from kubefirm.gateway import books
from tests.gateway import whole

CHAT = {"model": "standin", "max_tokens": 20, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
async def gateway(database_uri, monkeypatch):
    monkeypatch.setattr(books, "SETTLE_LAG", 1)
    async with whole.gateway(database_uri) as gateway:
        yield gateway


async def post(gateway, firm, path, body):
    async with gateway.http.post(path, json=body, headers={"Authorization": f"Bearer {firm.tokens['run']}"}) as reply:
        assert reply.status == 200, await reply.text()


async def test_money_is_held_until_it_is_booked_and_the_next_call_finds_it_booked(gateway):
    firm = await gateway.found()
    await post(gateway, firm, "/openai/v1/chat/completions", CHAT)
    _, spent, held = await firm.month()
    first = await gateway.bill()
    assert spent + held >= first > 0

    await post(gateway, firm, "/openai/v1/chat/completions", CHAT)

    assert (await firm.month())[1] >= first


async def test_a_run_ends_with_the_cost_of_its_last_call(gateway):
    firm = await gateway.found()
    await post(gateway, firm, "/openai/v1/chat/completions", CHAT)

    await post(gateway, firm, "/run/result", {"outcome": "completed"})

    found, bill = await asyncio.gather(firm.select("status, cost_usd", "heartbeat_runs"), gateway.bill())
    assert found == [("completed", bill)]
