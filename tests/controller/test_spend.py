"""Corrections of estimates, and the notification about unusual spend."""

from decimal import Decimal
from uuid import uuid4

import pytest

from kubefirm.api.platform import Platform, Tenant
from kubefirm.rules.billing.budgets import Refusal
from kubefirm.rules.work.bindings import Adoption
from kubefirm.store import bindings
from kubefirm.store.billing import ledger
from tests.controller.world import CLUSTER


@pytest.fixture(autouse=True)
async def work(world):
    world.platform = Platform(tenants={world.namespace: Tenant(monthly_budget_usd=50, providers=[])})
    await world.restart()
    world.apply("issue/epic", budgetUSD=40)
    world.apply("issue/work", assignee="worker", parent="epic")
    await world.settle()


async def correct(world, event, usd, **fields):
    world.say("company/acme", "correct", correction={"event": str(event), "amountUSD": usd, **fields})
    await world.settle()


async def test_a_correction_moves_every_balance_and_can_be_corrected_again(world):
    event = await world.spend("work", 10, estimated=True, platform=True)
    await world.finish("work")
    await world.settle()

    for usd in ("4.7", "12", "0.47"):
        await correct(world, event, usd, platform=True)
        balances = await world.rows("balances", "scope")
        assert [row["scope"] for row in balances] == ["agent", "company", "issue", "issue", "platform", "run"]
        assert {row["spent"] for row in balances} == {(await world.runs("work"))[0]["cost_usd"]} == {Decimal(usd)}
        sums = {(d["calls"], d["amount_usd"], d["estimated_usd"]) for d in await world.rows("daily_costs", "scope")}
        assert sums == {(1, Decimal(usd), 0)}
        assert world.status("issue/epic")["costUSD"] == world.status("agent/worker")["spentUSD"] == usd
    assert [(e["corrects"], e["corrected_by"]) for e in await world.rows("cost_events")][1:] == [(event, "ada")] * 6


async def test_a_correction_belongs_to_the_month_of_its_estimate(world):
    event = await world.spend("work", 10, estimated=True)
    await world.wait(days=20)
    await world.spend("work", 3)
    await correct(world, event, "1")
    assert [row["spent"] for row in await world.rows("balances", "period") if row["scope"] == "company"] == [1, 3]
    assert world.status("issue/work")["costUSD"] == "4"


@pytest.mark.parametrize("spent", [20, 39.99])
@pytest.mark.parametrize("scope", ["company", "agent", "issue"])
async def test_work_that_an_estimate_has_parked_goes_on(world, scope, spent):
    if scope != "issue":
        world.apply({"company": "company/acme", "agent": "agent/worker"}[scope], monthlyBudgetUSD=40)
        world.apply("issue/epic", budgetUSD=None)
        await world.settle()
    event = await world.spend("work", spent, estimated=True)
    epic = next(row["id"] for row in await world.rows("issues") if row["slug"] == "epic")

    async def refuse(tx, run):
        accounts = await ledger.accounts(tx, agents=[run.agent_id], issues=[epic])
        (account,) = [each for each in accounts.values() if each.scope == scope]
        await ledger.refuse(tx, run.id, Refusal(account=account, message="A call needs $30.", crowded=False))

    await world._in_run("work", refuse)
    await world.finish("work", "failed")
    await world.settle()
    assert world.reason("issue/work") == "BudgetExhausted"

    await correct(world, event, "0.5")
    assert world.reason("issue/work") == "Running"


@pytest.mark.parametrize(
    ("call", "answer"),
    [({}, "Only an estimate"), ({"estimated": True, "platform": True}, "platform provider"), (None, "no cost event")],
)
async def test_what_cannot_be_corrected(world, call, answer):
    await correct(world, uuid4() if call is None else await world.spend("work", 10, **call), "0")
    assert answer in (await world.answers())[0]
    assert not any(event["corrects"] for event in await world.rows("cost_events"))


async def test_the_event_that_takes_an_estimate_back_cannot_be_corrected(world):
    await correct(world, await world.spend("work", 10, estimated=True), "1")
    await correct(world, min(await world.rows("cost_events"), key=lambda e: e["amount_usd"])["id"], "0")
    assert "part of a correction" in (await world.answers())[0]


@pytest.mark.parametrize("policy_is_back", [False, True])
async def test_a_correction_that_the_policy_has_not_checked_is_refused(world, monkeypatch, policy_is_back):
    event, get = await world.spend("work", 10, estimated=True), world.api.get

    async def with_changed_policy(resource, namespace, name):
        found = await get(resource, namespace, name)
        if name != "kubefirm-status":
            return found
        return found | {"metadata": {"uid": "another", "generation": 1}} if policy_is_back else None

    monkeypatch.setattr(world.api, "get", with_changed_policy)
    await correct(world, event, "0")
    assert "admission policy" in (await world.answers())[0]
    assert world.status("company/acme")["spentUSD"] == "10"


async def test_an_estimate_from_an_old_backup_cannot_be_lowered(world):
    event = await world.spend("work", 10, estimated=True)
    await world.sweep()
    await world.settle()
    await world.database.fetch("update bindings set position = 0 where namespace = %(ns)s", ns=world.namespace)
    await world.sweep()
    await world.settle()
    await bindings.request_adoption(world.database, CLUSTER, world.namespace, Adoption(by="ada", fresh=False))
    await world.sweep()
    await world.settle()

    await correct(world, event, "1")
    assert "restored from a backup" in (await world.answers())[0]
    await correct(world, await world.spend("work", 5, estimated=True), "1")
    assert world.status("company/acme")["spentUSD"] == "11"


async def test_a_runaway_is_reported_once_with_its_agent(world):
    target = {"urlSecretRef": {"name": "slack", "key": "key"}, "events": ["spend.unusual"]}
    world.apply("company/acme", notifications=[target])
    await world.wait(hours=11)

    async def sent_after(usd, **pause):
        await world.wait(**pause)
        await world.spend("work", usd)
        await world.sweep()
        await world.settle()
        return [row["text"] for row in await world.rows("notifications")]

    assert await sent_after(2) == []
    (text,) = await sent_after(9)
    assert "worker ($11.00)" in text
    assert f"kubectl firm stop -n {world.namespace} agent/worker" in text
    assert await sent_after(1) == [text]
    assert await sent_after(11, hours=2) == [text]  # past midnight
    assert len(await sent_after(1, hours=6)) == 2
