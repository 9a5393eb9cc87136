"""A reply does not wait for its cost to be booked. Whatever depends on that cost does."""

import asyncio

import pytest

from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.metering import ledger_client
from kubefirm.rules.tokens import Bearer
from kubefirm.store.billing import ledger
from kubefirm.store.database import Unavailable
from tests.gateway import harness

CHAT = {"model": "standin", "max_tokens": 20, "messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
async def gateway(database_uri, monkeypatch):
    monkeypatch.setattr(ledger_client, "SETTLE_LAG_SECONDS", 1)
    async with harness.gateway(database_uri) as gateway:
        yield gateway


async def post(gateway, firm, path, body):
    async with gateway.http.post(path, json=body, headers={"Authorization": f"Bearer {firm.tokens['run']}"}) as reply:
        assert reply.status == 200, await reply.text()


async def test_costs_is_held_until_it_is_booked(gateway):
    firm = await gateway.new_company()

    await post(gateway, firm, "/openai/v1/chat/completions", CHAT)

    _, spent, held = await firm.month()
    assert spent + held >= await gateway.bill() > 0


async def test_a_hold_is_not_turned_down_for_money_that_an_ended_call_is_about_to_free(gateway):
    firm, background = await gateway.new_company(), BackgroundTasks()
    run, ours = await firm.start("other"), ledger_client.LedgerClient(firm.gateway, background)
    (limit,), _ = await firm.select("budget_usd", "heartbeat_runs")
    bearer, (first, second) = Bearer(firm.id, run.id), (firm.hold(run, limit) for _ in range(2))
    assert (await ours.hold(bearer, first)).status == "held"
    assert (await ours.hold(bearer, second)).status == "short"

    await ours.settle(bearer, {"id": first["id"], "billed": False})
    await asyncio.sleep(0)

    assert (await ours.hold(bearer, second)).status == "held"
    await background.finish()


async def test_a_run_ends_with_the_cost_of_its_last_call(gateway):
    firm = await gateway.new_company()
    await post(gateway, firm, "/openai/v1/chat/completions", CHAT)

    await post(gateway, firm, "/run/result", {"outcome": "completed"})

    found, bill = await asyncio.gather(firm.select("status, cost_usd", "heartbeat_runs"), gateway.bill())
    assert found == [("completed", bill)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", ["slow", "broken", "unavailable"])
async def test_an_answer_that_was_cut_short_is_booked_but_not_given_unless_its_run_is_marked(
    gateway, monkeypatch, fault, stream
):
    firm, back, refuse = await gateway.new_company(), asyncio.Event(), ledger.refuse

    async def faulty(*arguments):
        if fault != "slow":
            raise RuntimeError("a bug") if fault == "broken" else Unavailable()
        await back.wait()
        await refuse(*arguments)

    monkeypatch.setattr(ledger, "refuse", faulty)
    monkeypatch.setattr("kubefirm.gateway.background.RETRY_SECONDS", 0)
    monkeypatch.setattr(ledger_client, "MARK_TIMEOUT_SECONDS", 0.01 if fault == "slow" else 60)
    await firm.controller.fetch("update heartbeat_runs set budget_usd = 0.01")
    long = {"max_tokens": 5000, "stream": stream, "messages": [{"role": "user", "content": "[standin output=5000]"}]}
    headers = {"Authorization": f"Bearer {firm.tokens['run']}"}

    async with gateway.http.post("/openai/v1/chat/completions", json=CHAT | long, headers=headers) as reply:
        text = await reply.text()
    back.set()

    assert ("DatabaseUnavailable" in text, "[DONE]" in text) == (True, False)
    await gateway.idle()
    assert (await firm.month())[1] == await gateway.bill() > 0
