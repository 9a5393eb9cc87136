"""A Company's status while Postgres is read-only."""

import asyncio
from copy import deepcopy

import pytest

from kubefirm.controller.runtime import database_outages as outages
from tests.gateway.harness import until

COMPANY = "company/acme"


@pytest.fixture
async def reporter(world, monkeypatch):
    monkeypatch.setattr(outages, "TICK_SECONDS", 0.05)
    reporter = outages.OutageReporter(world.api, world.database.uri, namespaces=[world.namespace])
    async with reporter.running():
        yield reporter


def states(status):
    return {item["type"]: item["status"] for item in status["conditions"]}


def is_reported(world, company=COMPANY):
    return any(item["reason"] == outages.REASON for item in world.status(company).get("conditions", ()))


async def test_the_outage_is_shown_with_nothing_lost_and_is_cleared_afterwards(world, reporter, read_only):
    world.apply(COMPANY, approvals={"requireFor": ["budget_increase"]})
    await world.settle()
    world.apply(COMPANY, monthlyBudgetUSD=200)
    await world.settle()
    world.decide(COMPANY)
    world.say(COMPANY, "note", request="any", text="Fine.")
    before = deepcopy(world.status(COMPANY))
    (decision,) = [item for item in before["conditions"] if "decidedBy" in item]

    with read_only():
        await until(lambda: is_reported(world))

    during = world.status(COMPANY)
    assert world.reason(COMPANY) == "DatabaseUnavailable"
    assert states(during) == states(before) | {"Ready": "True", "Waiting": "True"}
    assert decision in during["conditions"]
    assert during | {"conditions": []} == before | {"conditions": []}

    await world.settle()
    assert (world.reason(COMPANY), world.status(COMPANY)["budgetUSD"]) == ("Active", "200")


async def test_the_leader_clears_what_any_replica_has_reported(world, reporter, read_only):
    with read_only():
        await until(lambda: is_reported(world))
    assert not world.reconciles.waiting

    clearing = asyncio.create_task(reporter.clear(world.cache, world.enqueue))
    await until(lambda: world.reconciles.waiting)
    clearing.cancel()
    await world.settle()

    assert (world.reason(COMPANY), states(world.status(COMPANY))["Waiting"]) == ("Active", "False")


async def test_a_broken_spec_stays_broken_and_a_new_company_is_neither_ready_nor_stalled(world, reporter, read_only):
    world.apply(COMPANY, timezone="Mars/Olympus")
    await world.settle()

    with read_only():
        await until(lambda: is_reported(world))
        world.apply("company/new")
        await until(lambda: is_reported(world, "company/new"))

    assert {"Ready": "UnknownTimeZone", "Stalled": "UnknownTimeZone"}.items() <= world.conditions(COMPANY).items()
    assert states(world.status("company/new")) == {"Ready": "False", "Waiting": "True"}


async def test_a_decision_that_arrives_during_the_write_is_kept(world, reporter, read_only, monkeypatch):
    world.apply(COMPANY, approvals={"requireFor": ["budget_increase"]})
    await world.settle()
    world.apply(COMPANY, monthlyBudgetUSD=200)
    await world.settle()
    merge = world.api.merge

    async def overtaken(*arguments, **options):
        monkeypatch.setattr(world.api, "merge", merge)
        world.decide(COMPANY)
        return await merge(*arguments, **options)

    monkeypatch.setattr(world.api, "merge", overtaken)
    with read_only():
        await until(lambda: is_reported(world))

    assert [item["decidedBy"] for item in world.status(COMPANY)["conditions"] if "request" in item] == ["ada"]


async def test_a_blip_causes_no_write(world, reporter, read_only, monkeypatch):
    monkeypatch.setattr(outages, "TICKS_BEFORE_REPORTING", 100)
    before = deepcopy(world.api.objects)

    with read_only():
        await until(lambda: reporter._silent_ticks > 3)
    await until(lambda: reporter._silent_ticks <= 1)

    assert list(world.api.objects.values()) == list(before.values())
