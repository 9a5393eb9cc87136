"""Holds and estimates stay near the real cost, and calls wait in turn for money that is only held."""

import asyncio
from contextlib import AsyncExitStack
from decimal import Decimal

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubefirm.gateway.main import application
from kubefirm.gateway.metering.prefixes import CountedPrefixes
from kubefirm.gateway.providers.anthropic.messages import Messages
from kubefirm.rules import tokens
from kubefirm.settings import GatewaySettings
from tests.gateway import harness
from tests.gateway.harness import request, until

CLAUDE, GPT = "claude-sonnet-5-6", "gpt-6.1-sol"
KB = "word " * 200


def vendor(name):
    return {"vendor": name, "prices": []}


async def spent(firm):
    assert await firm.controller.fetch("select id from companies where overruns <> '[]'") == []
    return (await firm.month())[1]


@pytest.mark.parametrize(
    ("endpoint", "name", "model"), [("messages", "anthropic", CLAUDE), ("responses", "openai", GPT)]
)
async def test_large_streams_that_are_cut_are_booked_near_their_real_cost(gateway, endpoint, name, model):
    firm = await gateway.new_company(fields=vendor(name))
    body = request(endpoint, f"{KB * 200} [standin output=500 speed=400 chunks=100 cut=4]", model=model, cap=128_000)

    for _ in range(3):
        await gateway.call(firm, endpoint, body | {"stream": True})

    assert await firm.select("estimated", "cost_events") == [(True,)] * 3
    assert await gateway.bill() <= await spent(firm) <= await gateway.bill() * Decimal("1.5")


@pytest.mark.parametrize(("name", "stream"), [("self-hosted", True), ("anthropic", False)])
async def test_the_cap_is_booked_if_the_model_may_go_on_without_us(gateway, name, stream):
    firm = await gateway.new_company(fields={"vendor": name})

    await gateway.call(firm, "messages", request("messages", "[standin cut=4]", cap=100_000, stream=stream))

    ((output,),) = await firm.select("output_tokens", "cost_events")
    assert output >= 100_000


async def test_an_estimate_covers_what_arrived_from_a_server_that_beats_its_top_speed(gateway):
    firm = await gateway.new_company(fields={"vendor": "anthropic"})
    text = f"[standin say={'x' * 9000} cut=6]"

    await gateway.call(firm, "messages", request("messages", text, cap=100_000, stream=True))

    ((output,),) = await firm.select("output_tokens", "cost_events")
    assert 6000 < output < 10_000


async def held_input(gateway, firm, endpoint, body):
    async def held():
        return await firm.select("input_tokens", "holds")

    call = asyncio.create_task(gateway.call(firm, endpoint, body))
    await until(held)
    ((tokens,),) = await held()
    assert (await call).status == 200
    return tokens


@pytest.mark.parametrize("endpoint", ["chat", "responses", "messages"])
async def test_only_the_new_part_of_a_conversation_is_held_at_a_token_per_byte(gateway, endpoint):
    firm, field = await gateway.new_company(), "input" if endpoint == "responses" else "messages"
    turns = [{"role": "user", "content": f"{KB * 200} [standin delay=0.2]"}]
    more = [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": KB * 10}]

    first, second, edited = [
        await held_input(gateway, firm, endpoint, request(endpoint) | {field: items})
        for items in (turns, turns + more, [{"role": "user", "content": "Hi"}, more[0], *turns])
    ]

    counted = [tokens for (tokens,) in await firm.select("input_tokens", "cost_events", "created_at")]
    assert min(first, edited) > 200_000
    assert counted[1] <= second < counted[0] * 1.05 + 12_000
    assert await spent(firm) == await gateway.bill()


async def test_a_reply_that_counts_no_tokens_lowers_no_later_hold(gateway, provider):
    firm = await gateway.new_company(provider.url, {"vendor": "openrouter"}, monthly_budget_usd="0.5")
    choices = [{"message": {"content": "Hi"}, "finish_reason": "stop"}]
    provider.reply = {"body": {"choices": choices, "usage": {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0.26}}}

    reasons = [(await gateway.call(firm, "chat", request("chat", KB * 200, cap=100))).reason for _ in range(2)]

    assert reasons == [None, "BudgetExhausted"]


def saving(earlier, later, *, servers=("one", "one")):
    prefixes = CountedPrefixes()
    prefixes.add(prefixes.look_up(Messages(), earlier, server=servers[0])[0], 0)
    return prefixes.look_up(Messages(), later, server=servers[1])[1]


TURNS = st.lists(st.fixed_dictionaries({"content": st.text('ab"]},', max_size=2)}), min_size=1, max_size=3)
BODIES = st.fixed_dictionaries({"messages": TURNS, "system": st.sampled_from(["a", "b"])})


@given(BODIES, BODIES, st.sampled_from(["one", "two"]))
def test_a_count_is_used_exactly_if_the_request_only_adds_messages(earlier, later, server):
    extends = (
        later["system"] == earlier["system"] and later["messages"][: len(earlier["messages"])] == earlier["messages"]
    )
    assert bool(saving(earlier, later, servers=("one", server))) == (extends and server == "one")


def test_a_cache_marker_may_move_to_the_newest_message():
    def turn(text, **marker):
        return {"role": "user", "content": [{"type": "text", "text": text} | marker]}

    marker = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert saving({"messages": [turn(KB, **marker)]}, {"messages": [turn(KB), turn("More", **marker)]}) > len(KB)


@pytest.fixture
async def replicas(gateway):
    """Sessions with two gateways on one database."""
    firm = await gateway.new_company()
    settings = GatewaySettings(database_uri="", namespace="release", embedder_url="http://127.0.0.1")
    async with AsyncExitStack() as stack:
        app = application(firm.gateway, harness.ApiServer(), settings, signing_key=harness.KEY)
        port = await stack.enter_async_context(harness.serving(app))
        yield [gateway.http, await stack.enter_async_context(aiohttp.ClientSession(f"http://127.0.0.1:{port}"))]


async def as_new_agent(firm, http, name, body):
    await firm.file(name, assignee=name)
    token = tokens.for_run(harness.KEY, tokens.Bearer(firm.id, (await firm.start(name)).id))

    async def call():
        async with http.post(harness.PATHS["messages"], json=body, headers={"x-api-key": token}) as reply:
            return reply.status, await reply.text()

    return asyncio.create_task(call())


async def waiting(firm):
    return [wait for (wait,) in await firm.select("wait ->> 'reason'", "heartbeat_runs") if wait]


async def test_twenty_coding_agents_share_a_budget_that_holds_only_a_few_calls(gateway, replicas):
    firm, calls = await gateway.new_company(fields=vendor("anthropic"), monthly_budget_usd=12), []
    for number in range(20):
        text = f"{KB * (200 + 30 * number)} [standin output=300 speed=150 chunks=10]"
        body = request("messages", text, model=CLAUDE, cap=128_000, stream=True)
        calls.append(await as_new_agent(firm, replicas[number % 2], f"coder-{number}", body))

    async def shows_waiting():
        return "BudgetHeld" in await waiting(firm)

    await until(shows_waiting)
    answers = await asyncio.gather(*calls)
    await gateway.idle()

    assert {(status, "end_turn" in text) for status, text in answers} == {(200, True)}
    assert await firm.select("count(refusal) as refused, count(wait) as waiting", "heartbeat_runs") == [(0, 0)]
    assert await spent(firm) == await gateway.bill() > 4
    assert await firm.select("id", "hold_queues") == []


async def test_a_small_call_on_another_replica_does_not_pass_a_large_one_that_waits(gateway, replicas):
    firm = await gateway.new_company(monthly_budget_usd=1)
    await firm.post(busy := firm.hold(await firm.start("busy"), "0.6"))

    async def waiters(count):
        async def all_wait():
            return len(await waiting(firm)) == count

        await until(all_wait)

    large = await as_new_agent(firm, replicas[0], "large", request("messages", cap=99_900))
    await waiters(1)
    small = await as_new_agent(firm, replicas[1], "small", request("messages", cap=100))
    await waiters(2)
    await firm.post({"id": busy["id"], "billed": False})

    assert [status for status, _ in await asyncio.gather(large, small)] == [200, 200]
    async with gateway.http.get(f"{gateway.standin}/bill/{harness.SECRET}") as bill:
        assert [call["cap"] > 100 for call in (await bill.json())["calls"]] == [True, False]


async def test_a_call_that_waits_for_its_own_agents_money_holds_up_no_other_agent(gateway):
    firm = await gateway.new_company()
    await firm.hire("poor", monthly_budget_usd=1)
    await firm.file("busy", assignee="poor")
    await firm.file("waits", assignee="poor")
    await firm.post(firm.hold(await firm.start("busy"), 1))
    run = await firm.start("waits")
    headers = {"x-api-key": tokens.for_run(harness.KEY, tokens.Bearer(firm.id, run.id))}
    stuck = asyncio.ensure_future(
        gateway.http.post(harness.PATHS["messages"], json=request("messages"), headers=headers)
    )

    async def shows_waiting():
        return await waiting(firm)

    await until(shows_waiting)
    assert (await (await as_new_agent(firm, gateway.http, "rich", request("messages"))))[0] == 200

    stuck.cancel()

    async def queue_is_gone():
        return not await firm.select("id", "hold_queues")

    await until(queue_is_gone)
    await firm.finish(run, "failed", reason="Timeout")
    assert ("BudgetHeld",) in await firm.select("reason", "heartbeat_runs")
