"""A provider's trouble, as the gateway meets it: fallbacks, outages, and what the run's steps show."""

import socket
from datetime import timedelta
from decimal import Decimal

import pytest

from kubefirm.gateway.metering.attempt import Attempt
from kubefirm.rules import tokens
from kubefirm.rules.billing.outages import Outage
from tests import builders
from tests.gateway import harness
from tests.gateway.harness import PRICES, request, until

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
MESSAGE_START = {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}
DEAR = [{"model": "standin-128k", "inputPerMillionUSD": 1_000_000, "outputPerMillionUSD": 10}]


def error(status, words):
    return {"status": status, "body": {"error": {"message": words}}}


async def company(gateway, url, api="openai", *, main=None, spare=None, fallback=None, agent=None, **spec):
    """Provider `main` is at `url`, and its fallback is the stand-in."""
    firm, path = await gateway.new_company(), "/v1" if api == "openai" else ""
    shared = {"apiKeySecretRef": harness.TRIGGER["tokenSecretRef"], "prices": PRICES}
    routes = [
        builders.route("main", api, baseURL=url + path, **shared | (main or {})),
        builders.route("spare", api, baseURL=gateway.standin + path, **shared | (spare or {})),
    ]
    await firm.declare(routes=routes, **spec)
    fallbacks = [] if fallback is False else [{"provider": "spare"} | (fallback or {})]
    await firm.hire(
        "failing-over", adapter=builders.SHELL | {"provider": "main", "fallbacks": fallbacks}, **agent or {}
    )
    await firm.file("work", assignee="failing-over")
    firm.run = await firm.start("work")
    firm.tokens["run"] = tokens.for_run(harness.KEY, tokens.Bearer(firm.id, firm.run.id))
    return firm


async def outages(firm):
    return (await firm.controller.fetch("select outages from companies where id = %(id)s", id=firm.id))[0]["outages"]


async def ending(firm):
    """Of a script that fails now."""
    await firm.finish(firm.run, "failed", reason="CommandFailed")
    (row,) = await firm.controller.fetch(
        "select reason, attempts from heartbeat_runs r join issues i on i.id = r.issue_id where r.id = %(id)s",
        id=firm.run.id,
    )
    return row["reason"], row["attempts"]


FAULTS = {
    "503": error(503, "Down"),
    "429": error(429, "Slow down"),
    "401": error(401, "That key is revoked"),
    "no credit": error(400, "Your credit balance is too low"),
    "error in a 200": {"body": OVERLOADED},
    "error as the first event": {"events": [OVERLOADED]},
    "error before any output": {"events": [MESSAGE_START, {"type": "ping"}, OVERLOADED]},
    "web page": {"raw": b"<html>Maintenance</html>", "type": "text/html"},
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fallback_answers_and_the_ledger_and_the_steps_name_it(gateway, provider, fault):
    firm, provider.reply = await company(gateway, provider.url, "anthropic"), FAULTS[fault]

    for _ in range(2):
        answer = await gateway.call(firm, "messages", request("messages", stream=True))
        assert (answer.status, answer.text.count("event: message_start"), "error" in answer.text) == (200, 1, False)

    assert len(provider.requests) == 1  # the second call does not wait for it
    assert await firm.select("provider, estimated", "cost_events") == [("spare", False)] * 2
    assert (await firm.month())[1] == await gateway.bill()
    steps = await firm.select("provider, success", "steps", "sequence")
    assert steps == [("main", False), ("spare", True), ("spare", True)]
    assert [(each["provider"], each["waiting_agents"]) for each in await outages(firm)] == [("main", {})]
    assert await ending(firm) == ("CommandFailed", 1)


@pytest.mark.parametrize("fault", FAULTS)
async def test_without_a_fallback_the_run_uses_no_attempt(gateway, provider, fault):
    firm, provider.reply = await company(gateway, provider.url, "anthropic", fallback=False), FAULTS[fault]

    await gateway.call(firm, "messages", request("messages", stream=True))

    (outage,) = await outages(firm)
    assert (outage["needs_person"], outage["waiting_agents"]) == (fault in ("401", "no credit"), {"failing-over": 1})
    assert await ending(firm) == ("ProviderUnavailable", 0)


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "Bad request"),
        error(403, "Not for you"),
        error(429, "Request too large for gpt in organization x on tokens per min (TPM): Limit 30000, Requested 45000"),
        error(500, "Failed to parse input at pos 3"),
        error(500, "This model's maximum context length is 8192"),
        {"events": [{"type": "error", "error": {"type": "invalid_request_error", "message": "Blocked"}}]},
    ],
)
async def test_a_fault_of_the_request_is_no_outage_and_goes_to_no_fallback(gateway, provider, reply):
    firm, provider.reply = await company(gateway, provider.url), reply

    await gateway.call(firm, "chat", request("chat", stream=True))

    assert (await gateway.bill(), await outages(firm), await ending(firm)) == (0, [], ("CommandFailed", 1))


async def test_a_stream_that_has_begun_is_not_sent_again(gateway, provider):
    firm = await company(gateway, provider.url)
    provider.reply = {"events": [{"choices": [{"delta": {"content": "Half"}}]}], "cut": True}

    answer = await gateway.call(firm, "chat", request("chat", stream=True))

    assert ("Half" in answer.text, "ProviderFailed" in answer.text, await gateway.bill()) == (True, True, 0)
    assert await ending(firm) == ("ProviderUnavailable", 0)


@pytest.mark.parametrize("listens", [False, True])
async def test_a_provider_that_refuses_connections_or_stays_silent_fails_over(gateway, listens):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        firm = await company(gateway, f"http://127.0.0.1:{server.getsockname()[1]}", main={"responseTimeout": "1s"})

        assert (await gateway.call(firm, "chat", request("chat"))).status == 200

    booked = await firm.select("provider, estimated", "cost_events")
    assert booked == [("main", True)] * listens + [("spare", False)]
    assert ("responseTimeout" if listens else "Cannot reach") in (await outages(firm))[0]["message"]


async def test_a_success_ends_the_outage_and_the_runs_excuse(gateway):
    firm = await company(gateway, gateway.standin, fallback=False)
    body = request("chat", "[standin status=429 retry_after=3600 times=1]")

    assert (await gateway.call(firm, "chat", body)).status == 429
    (outage,) = [Outage.model_validate(each) for each in await outages(firm)]
    assert outage.retry_at - outage.since == timedelta(hours=1)
    assert (await gateway.call(firm, "chat", body)).status == 200

    assert (await outages(firm), await ending(firm)) == ([], ("CommandFailed", 1))


@pytest.mark.parametrize(
    "obstacle",
    [
        {"spare": {"prices": DEAR}, "fallback": {"model": "standin-128k"}},
        {"spare": {"prices": [PRICES[0] | {"outputPerMillionUSD": 20_000}]}},  # half of the answer would fit
        {"fallback": {"model": "unpriced"}},
        {"spare": {"platform": True}, "ceiling": Decimal(0)},
        {"spare": {"prices": [PRICES[0] | {"model": "absent"}]}, "fallback": {"model": "absent"}},  # it answers 404
        {
            "spare": {"prices": [PRICES[0] | {"model": "standin-128k"}]},
            "fallback": {"model": "standin-128k"},
            "usage_plans": [{"name": "plan", "models": ["standin"]}],
            "agent": {"usage_plan": "plan"},
        },
    ],
)
async def test_a_fallback_obeys_every_limit_and_its_refusal_is_not_the_runs(gateway, provider, obstacle):
    firm, provider.reply = await company(gateway, provider.url, **obstacle), FAULTS["503"]

    for _ in range(2):
        assert (await gateway.call(firm, "chat", request("chat"))).status == 503

    assert (await gateway.bill(), await ending(firm)) == (0, ("ProviderUnavailable", 0))


async def test_a_provider_that_has_failed_is_not_paid_again_when_the_company_changes(gateway, provider, monkeypatch):
    firm, provider.reply = await company(gateway, provider.url), error(504, "Timed out")
    run = Attempt.run

    async def run_during_an_edit(*arguments, **options):
        await run(*arguments, **options)
        await firm.controller.fetch("update companies set revision = revision + 1 where id = %(id)s", id=firm.id)

    monkeypatch.setattr(Attempt, "run", run_during_an_edit)

    assert (await gateway.call(firm, "chat", request("chat"))).status == 200

    assert await firm.select("provider", "cost_events") == [("main",), ("spare",)]
    assert [each["provider"] for each in await outages(firm)] == ["main"]


async def test_a_prompt_that_is_too_long_for_the_fallback_can_be_trimmed_and_uses_no_attempt(gateway, provider):
    small = {"spare": {"prices": [PRICES[0] | {"model": "standin-128k"}]}, "fallback": {"model": "standin-128k"}}
    firm, provider.reply = await company(gateway, provider.url, **small), FAULTS["503"]

    answer = await gateway.call(firm, "chat", request("chat", "word " * 150_000))

    assert (answer.reason, await ending(firm)) == ("ContextWindowExceeded", ("ProviderUnavailable", 0))


@pytest.mark.parametrize("under_way", [False, True])
async def test_a_fallback_that_refuses_a_conversation_under_way_is_given_a_new_run(gateway, under_way):
    absent = {"spare": {"prices": [PRICES[0] | {"model": "absent"}]}, "fallback": {"model": "absent"}}
    firm = await company(gateway, gateway.standin, **absent)
    if under_way:
        await gateway.call(firm, "chat", request("chat"))

    await gateway.call(firm, "chat", request("chat", "[standin status=503]"))

    assert [bool(each["waiting_agents"]) for each in await outages(firm)] == [not under_way]


async def test_a_client_can_stay_with_the_fallback_that_answered_it(gateway, provider):
    firm, provider.reply = await company(gateway, provider.url), FAULTS["503"]
    headers = {"Authorization": f"Bearer {firm.tokens['run']}", "Kubefirm-Fallback": "1"}

    async with gateway.http.post(harness.PATHS["chat"], json=request("chat"), headers=headers) as reply:
        assert (reply.status, reply.headers["Kubefirm-Fallback"], provider.requests) == (200, "1", [])


async def test_an_embedding_model_is_found_on_another_server(gateway, provider):
    vectors = [{"model": "text-embedding-3-small", "inputPerMillionUSD": 0.02, "outputPerMillionUSD": 0}]
    firm = await company(gateway, provider.url, spare={"prices": vectors}, fallback=False)

    assert (await gateway.call(firm, "embeddings", request("embeddings", model=vectors[0]["model"]))).status == 200

    assert (await firm.select("provider", "cost_events"), provider.requests) == ([("spare",)], [])


async def test_a_refused_call_is_one_step_however_often_it_is_repeated(gateway):
    firm = await gateway.new_company(monthly_budget_usd="0.000001")

    for body in [request("chat", model="gtp-5")] * 3 + [request("chat", "A secret")]:
        await gateway.call(firm, "chat", body)

    async def recorded():
        return len(await firm.select("key", "steps")) == 2

    await until(recorded)
    (model, first), (_, second) = await firm.select("model, error", "steps", "sequence")
    assert (model, "ModelNotPriced" in first, "BudgetExhausted" in second) == ("gtp-5", True, True)
    assert await firm.select("digest", "messages") == []
