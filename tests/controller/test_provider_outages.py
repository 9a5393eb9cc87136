"""Issues that wait for a provider, runs that cannot pay, and holds whose gateway has died."""

from dataclasses import replace
from decimal import Decimal
from uuid import uuid4

import pytest

from kubefirm.controller import abandoned_holds
from kubefirm.rules.billing.estimates import Estimate
from kubefirm.rules.billing.outages import Fault
from kubefirm.rules.billing.routing import Target
from kubefirm.rules.billing.tariffs import WorstCase
from kubefirm.rules.entities import FailedCall
from kubefirm.store.billing import ledger
from kubefirm.store.database import Database
from kubefirm.store.work import companies
from kubefirm.usecases.record_outage import record_outage
from tests import builders

PRICES = [{"model": "small", "inputPerMillionUSD": 1, "outputPerMillionUSD": 1}]
MODEL = {"type": "openai", "command": None, "provider": "main", "model": "small"}


def providers(url="http://main.example/v1"):
    urls = {"main": url, "spare": "http://spare.example/v1"}
    return [{"name": name, "api": "openai", "baseURL": url, "prices": PRICES} for name, url in urls.items()]


@pytest.fixture
async def world(world):
    targets = [{"urlSecretRef": {"name": "slack", "key": "key"}, "events": ["provider.unavailable"]}]
    world.apply("company/acme", providers=providers(), notifications=targets)
    world.apply("agent/worker", adapter=MODEL, maxConcurrentRuns=5, retry={"maxAttempts": 1})
    world.apply("issue/first", assignee="worker")
    await world.settle()
    return world


async def call(world, issue, *, answered_by=None, outage=True, **fault):
    """Provider `main` fails, unless it is the one that answers."""

    async def record(tx, run):
        company = await companies.load(tx)
        targets = {route.name: Target(route, "small") for route in company.providers}
        faults = [Fault(targets["main"], "It said 503.", **fault)] if outage and answered_by != "main" else []
        settings = company.provider_settings("main")
        failed = FailedCall(message="It said 503.", outage=outage, provider="main", provider_settings=settings)
        await record_outage(
            tx, run, faults=faults, answered=targets.get(answered_by), failure=None if answered_by else failed
        )

    await world._in_run(issue, record)


async def meets_outage(world, issue, **fault):
    await call(world, issue, **fault)
    await world.finish(issue, "failed", reason="ProviderError")
    await world.settle()


async def live(world):
    slugs = {row["id"]: row["slug"] for row in await world.rows("issues")}
    return [slugs[run["issue_id"]] for run in await world.rows("heartbeat_runs") if not run["completed_at"]]


async def test_a_hundred_issues_wait_ten_minutes_with_one_probe_at_a_time_and_then_go_on(world):
    await meets_outage(world, "first")
    names = ["first", *(f"task-{number}" for number in range(99))]
    for name in names[1:]:
        world.apply(f"issue/{name}", assignee="worker")
    await world.settle()
    assert (
        {world.reason(f"issue/{name}") for name in names} == {"ProviderUnavailable"} == {world.reason("agent/worker")}
    )
    assert "ProviderUnavailable" in world.conditions("company/acme")

    began, probes = world.now, []
    while (world.now - began).total_seconds() < 600:
        await world.wait(seconds=12)
        await world.settle()
        probes += (running := await live(world))
        assert len(running) <= 1
        for name in running:
            await meets_outage(world, name)
    assert len(set(probes)) == len(probes) == 5  # they take turns
    assert {world.status(f"issue/{name}")["attempts"] for name in names} == {0}
    assert [row["event"] for row in await world.rows("notifications")] == ["provider.unavailable"]

    await world.wait(minutes=5)
    await world.settle()
    (probe,) = await live(world)
    await call(world, probe, answered_by="main")
    await world.settle()
    assert len(await live(world)) == 5
    assert {world.reason(f"issue/{name}") for name in names} == {"Running", "Queued"}
    assert "ProviderUnavailable" not in world.conditions("company/acme")
    assert world.reason("agent/worker") == "Working"


async def test_retry_after_an_hour_is_waited_out_with_one_run(world):
    await meets_outage(world, "first", retry_after="3600")
    await world.wait(minutes=59)
    await world.settle()
    assert (len(await world.runs("first")), world.reason("issue/first")) == (1, "ProviderUnavailable")

    await world.wait(minutes=1)
    await world.settle()
    assert await live(world) == ["first"]


@pytest.mark.parametrize("remedy", ["wake", "wake agent", "edit provider", "add fallback"])
async def test_a_person_can_end_the_wait(world, remedy):
    await meets_outage(world, "first", retry_after="3600")
    if remedy.startswith("wake"):
        world.say("issue/first" if remedy == "wake" else "agent/worker", "wake")
    elif remedy == "edit provider":
        world.apply("company/acme", providers=providers("http://fixed.example/v1"))
    else:
        world.apply("agent/worker", adapter={"fallbacks": [{"provider": "spare"}]})
    await world.settle()
    assert await live(world) == ["first"]


async def test_a_probe_that_calls_nothing_is_followed_by_another(world):
    await meets_outage(world, "first")
    world.apply("issue/second", assignee="worker")
    await world.settle()
    await world.wait(seconds=15)
    await world.settle()
    assert await live(world) == ["second"]

    await world.finish("second")
    await world.settle()
    assert await live(world) == ["first"]


async def test_an_agent_that_is_busy_without_a_model_does_not_keep_another_from_probing(world):
    world.apply("agent/worker", maxConcurrentRuns=1)
    world.apply("agent/idle", adapter=MODEL)
    world.apply("issue/other", assignee="idle")
    await world.settle()
    await world.start("first")
    await meets_outage(world, "other")
    world.apply("issue/next", assignee="worker")
    await world.settle()

    await world.wait(seconds=15)
    await world.settle()
    assert await live(world) == ["first", "other"]


async def test_a_probe_that_works_long_without_a_call_is_joined_by_another(world):
    await meets_outage(world, "first")
    world.apply("issue/second", assignee="worker")
    await world.settle()
    for seconds, running in ((15, ["second"]), (100, ["second"]), (20, ["second", "first"])):
        await world.wait(seconds=seconds)
        await world.settle()
        assert await live(world) == running


async def test_a_brief_outage_does_not_rewrite_the_backlog(world):
    names = [f"task-{number}" for number in range(50)]
    for name in names:
        world.apply(f"issue/{name}", assignee="worker")
    await world.settle()

    await meets_outage(world, "first")
    assert [world.reason(f"issue/{name}") for name in names].count("ProviderUnavailable") <= 1

    await call(world, (await live(world))[0], answered_by="main")
    await world.settle()
    assert len(await live(world)) == 5


@pytest.mark.parametrize(("estimated", "phase"), [(True, "open"), (False, "failed")])
async def test_paid_runs_use_attempts_in_the_end_only_if_the_provider_answers_between_them(world, estimated, phase):
    async def spend(tx, run):
        cost = {"id": uuid4(), "input_tokens": 0, "output_tokens": 0, "amount_usd": "0.01", "prices": {}}
        hold = cost | {"run_id": run.id, "provider": "main", "model": "small", "platform": False}
        await tx.each("select hold_calls(%(company)s, %(rows)s)", [hold])
        await tx.each("select settle_calls(%(company)s, %(rows)s)", [cost | {"billed": True, "estimated": estimated}])

    for _ in range(11):
        await world.wait(minutes=6)
        await world.settle()
        await world._in_run("first", spend)
        await meets_outage(world, "first")

    assert world.status("issue/first")["phase"] == phase


async def test_an_outage_that_no_work_waits_for_is_forgotten(world):
    await call(world, "first", answered_by="spare")
    await world.finish("first")
    await world.settle()
    assert "ProviderUnavailable" in world.conditions("company/acme")

    await world.wait(minutes=11)
    await world.settle()
    assert "ProviderUnavailable" not in world.conditions("company/acme")
    assert await world.rows("notifications") == []


async def test_a_live_run_shows_the_outage_until_a_call_succeeds(world):
    await call(world, "first")
    await world.settle()
    assert world.reason("issue/first") == "ProviderUnavailable"

    await call(world, "first", answered_by="main")
    await world.finish("first", "failed", reason="CommandFailed")
    await world.settle()
    assert (world.reason("issue/first"), world.status("issue/first")["phase"]) == ("CommandFailed", "failed")


async def test_correcting_a_base_url_reopens_the_issues_that_failed_by_it(world):
    await call(world, "first", outage=False)
    await world.finish("first", "failed", reason="ProviderEndpointNotFound", permanent=True)
    await world.settle()
    assert world.status("issue/first")["phase"] == "failed"

    world.apply("company/acme", providers=providers("http://fixed.example/v1"))
    await world.settle()
    assert await live(world) == ["first"]


@pytest.mark.parametrize(
    ("fallback", "reason"),
    [({"provider": "absent"}, "ProviderNotFound"), ({"provider": "spare", "model": "typo"}, "ModelNotPriced")],
)
async def test_a_fallback_that_cannot_work_is_reported_before_it_is_needed(world, fallback, reason):
    world.apply("agent/worker", adapter={"fallbacks": [fallback]})
    await world.settle()
    assert world.reason("agent/worker") == reason


@pytest.mark.parametrize(("scope", "ending"), [("company", "BudgetExhausted"), ("run", "RunBudgetExceeded")])
async def test_a_run_that_ignores_a_refusal_is_stopped(world, scope, ending):
    async def refuse(tx, run):
        subject = tx.company_id if scope == "company" else run.id
        await ledger.refuse(tx, run.id, builders.refusal(scope, subject_id=subject))

    await world._in_run("first", refuse)
    await world.settle()
    assert (await live(world), world.reason("issue/first")) == (["first"], ending)

    await world.wait(seconds=15)
    await world.settle()
    assert (await live(world), world.reason("issue/first")) == ([], ending)


class Pods:
    def __init__(self, state):
        self._pod = state and {"status": {"containerStatuses": [{"name": "gateway", "state": {state: {}}}]}}

    async def get(self, *_):
        return self._pod


@pytest.mark.parametrize(
    ("connected", "pod", "dead"),
    [
        ("same", None, False),  # its pod was deleted by force, and it still works
        (None, "running", False),  # it has only lost its database
        (None, "terminated", True),
        (None, None, True),
        ("restarted", "running", True),
    ],
)
async def test_the_holds_of_a_dead_gateway_are_booked_by_the_time_that_they_lasted(world, connected, pod, dead):
    await world.start("first")
    (run,), name = await world.runs("first"), uuid4().hex
    stream = Estimate(WorstCase(200_000, Decimal("0.75"), Decimal("0.000015")), 128_000, 500)
    hold = {"run_id": run["id"], "model": "small", "platform": False, "prices": {}, "input_tokens": 200_000}
    hold |= {"output_tokens": 128_000, "amount_usd": Decimal("2.67")}
    holds = [hold | {"id": uuid4(), "estimate": stream}, hold | {"id": uuid4()}]
    async with Database(world.database.uri, confined=False, name=f"{name}/same") as gateway:
        await ledger.hold(gateway, run["company_id"], holds)
        counted = replace(stream, worst=replace(stream.worst, input_tokens=50_000, fixed_usd=Decimal("0.15")))
        async with gateway.transaction(run["company_id"], lock=False) as tx:
            await ledger.set_estimate(tx, holds[0]["id"], counted)
    while await world.database.fetch("select 1 from pg_stat_activity where application_name = %(n)s", n=f"{name}/same"):
        pass
    await world.wait(seconds=8.999)

    async with Database(world.database.uri, confined=False, name=connected and f"{name}/{connected}"):
        affected = await abandoned_holds.end(world.database, Pods(pod), namespace="kubefirm")
    world.enqueue(world.namespace, "Company", "-")
    await world.settle()

    assert (world.namespace in affected, len(await world.rows("holds", "id"))) == (dead, 0 if dead else 2)
    booked = [(event["amount_usd"], event["estimated"]) for event in await world.rows("cost_events", "amount_usd")]
    assert booked == ([(Decimal("0.225"), True), (Decimal("2.67"), True)] if dead else [])
