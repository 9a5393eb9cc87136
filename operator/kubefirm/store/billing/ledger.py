"""Holds, settlements and balances. The SQL functions that do the work are in migrations/0014_hold_and_settle.sql."""

from collections.abc import Collection, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NotRequired, TypedDict
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from kubefirm.rules.billing import overruns
from kubefirm.rules.billing.budgets import Account, Accounts, Refusal
from kubefirm.rules.billing.estimates import Estimate
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction, parse
from kubefirm.store.work import companies


class Hold(TypedDict):
    id: UUID
    run_id: UUID | None
    revision: int | None
    provider: str | None
    platform: bool
    model: str
    input_tokens: int
    output_tokens: int
    amount_usd: Decimal
    prices: dict[str, str]
    estimate: NotRequired[Estimate]
    # For a call that can wait for held money. The SQL function `behind` reads these.
    takes_turns: NotRequired[bool]
    since: NotRequired[datetime]
    queue_id: NotRequired[UUID]


class Settlement(TypedDict):
    """With `billed` and no amount, the whole hold is booked, as an estimate."""

    id: UUID
    billed: bool
    amount_usd: NotRequired[Decimal]
    input_tokens: NotRequired[int]
    output_tokens: NotRequired[int]
    cache_read_tokens: NotRequired[int]
    cache_write_tokens: NotRequired[int]
    reasoning_tokens: NotRequired[int]
    prices: NotRequired[dict[str, str]]
    estimated: NotRequired[bool]
    reported: NotRequired[bool]


def estimated(hold_id: UUID, estimate: Estimate, *, seconds: float | None, seen: int = 0) -> Settlement:
    worst, output = estimate.worst, estimate.output_bound(seconds, seen=seen)
    return Settlement(
        id=hold_id,
        billed=True,
        estimated=True,
        amount_usd=worst.usd(output),
        input_tokens=worst.input_tokens,
        output_tokens=worst.output_tokens(output),
    )


async def hold(database: Database, company_id: UUID, holds: Sequence[Hold]) -> list[dict[str, Any]]:
    """The verdict on each, in one round trip."""
    sql = "select hold_calls(%(company)s, %(holds)s) as verdicts"
    (row,) = await database.fetch(sql, company=company_id, holds=Jsonb(holds))
    return list(row["verdicts"])


async def settle(database: Database, company_id: UUID, settlements: Sequence[Settlement]) -> list[bool]:
    """Whether each found its hold, in one round trip."""
    sql = "select settle_calls(%(company)s, %(settlements)s) as settled"
    (row,) = await database.fetch(sql, company=company_id, settlements=Jsonb(settlements))
    found = dict.fromkeys(row["settled"] or (), True)
    return [found.pop(settlement["id"], False) for settlement in settlements]


async def _settle(tx: Transaction, settlements: list[Any]) -> None:
    await tx.each("select settle_calls(%(company)s, %(rows)s)", settlements)


async def accounts(tx: Transaction, *, agents: Collection[UUID] = (), issues: Collection[UUID] = ()) -> Accounts:
    found = await tx.load(
        Account,
        "select * from accounts(%(company)s, %(day)s, %(agents)s, %(issues)s, null)",
        day=tx.today,
        agents=list(agents),
        issues=list(issues),
    )
    return {(account.scope, account.subject_id): account for account in found}


async def has_holds(tx: Transaction, run_id: UUID) -> bool:
    return bool(await tx.fetch("select id from holds where company_id = %(company)s and run_id = %(id)s", id=run_id))


async def refuse(tx: Transaction, run_id: UUID, refusal: Refusal) -> None:
    """Marks the run, so that it completes nothing, and the limit, so that it may count as exhausted."""
    account = refusal.account
    marked = await tx.fetch(
        """update heartbeat_runs set refusal = %(refusal)s
           where id = %(id)s and completed_at is null and (refusal is null or refusal -> 'crowded' = 'true')
           returning issue_id, (select slug from issues where id = issue_id) as issue""",
        id=run_id,
        refusal=refusal.model_copy(update={"at": tx.now}),
    )
    for run in marked:
        after = {"run": run_id, "scope": account.scope, "limit": account.ceiling, "spent": account.spent}
        activity.log(tx, "issue.call_refused", run["issue_id"], by=activity.GATEWAY, after=after)
        tx.notify_controller("Issue", run["issue"])
    if not refusal.crowded:
        await tx.fetch(
            """insert into balances (company_id, scope, subject_id, period, refused_at)
               values (%(company)s, %(scope)s, %(subject_id)s, %(period)s, %(ceiling)s)
               on conflict (subject_id, scope, period, company_id) do update set refused_at = excluded.refused_at""",
            **dict(account),
        )
        tx.notify_controller("Company", "-")


async def record_overrun(tx: Transaction, overrun: Overrun) -> None:
    """The new revision makes every gateway read the company again before its next hold."""
    company = await companies.load(tx)
    assert company, "it had a hold"
    await tx.fetch(
        "update companies set overruns = %(overruns)s, revision = revision + 1 where id = %(company)s",
        overruns=Jsonb(overruns.added(overruns.in_force(company.overruns, company.providers), overrun)),
    )
    after = overrun.model_dump(exclude={"server", "choices"})
    activity.log(tx, "company.cost_overrun", company.id, by=activity.GATEWAY, after=after)
    tx.notify_controller("Company", "-")
    for kind, name in await companies.dependents(tx):
        if kind == "Agent":
            tx.notify_controller(kind, name)


async def book_reported(tx: Transaction, run_id: UUID | None, amount: Decimal, *, model: str) -> None:
    event_id = uuid4()
    cost = {"id": event_id, "input_tokens": 0, "output_tokens": 0, "amount_usd": amount, "prices": {}}
    await tx.each(
        "select hold_calls(%(company)s, %(rows)s)", [cost | {"run_id": run_id, "model": model, "platform": False}]
    )
    await _settle(tx, [cost | {"billed": True, "reported": True}])


async def carry(tx: Transaction, amounts: Sequence[tuple[Account, Decimal]]) -> None:
    """Adds to balances what an old backup lacks. The runs that spent it are unknown, so it has no cost events."""
    await tx.each(
        """insert into balances as b (company_id, scope, subject_id, period, spent)
           select %(company)s, scope, subject_id, period, spent from jsonb_populate_recordset(null::balances, %(rows)s)
           on conflict (subject_id, scope, period, company_id) do update set spent = b.spent + excluded.spent""",
        [dict(account) | {"spent": amount} for account, amount in amounts],
    )
    for account, amount in amounts:
        entity = "company" if account.scope == "platform" else account.scope
        activity.log(tx, f"{entity}.spend_carried", account.subject_id, after={"scope": account.scope, "usd": amount})


async def expire(tx: Transaction) -> datetime | None:
    """Books the holds that passed their deadline unsettled, and returns the next deadline."""
    holds = await tx.fetch(
        """select h.id, h.deadline, h.estimate, extract(epoch from h.ended_at - h.taken_at)::float as seconds,
                  a.slug as agent, i.slug as issue from holds h
           left join heartbeat_runs r on r.id = h.run_id
           left join agents a on a.id = r.agent_id left join issues i on i.id = r.issue_id
           where h.company_id = %(company)s order by h.deadline limit 1000"""
    )
    overdue = [hold for hold in holds if hold["deadline"] <= tx.now]
    await _settle(tx, [_unsettled(hold) for hold in overdue])
    for hold in overdue:
        if hold["agent"]:
            tx.notify_controller("Agent", hold["agent"])
            tx.notify_controller("Issue", hold["issue"])
        tx.notify_controller("Company", "-")
    return next((hold["deadline"] for hold in holds[len(overdue) :]), None)


def _unsettled(hold: dict[str, Any]) -> Settlement:
    if hold["estimate"] is None:
        return Settlement(id=hold["id"], billed=True)
    return estimated(hold["id"], parse(Estimate, hold["estimate"]), seconds=hold["seconds"])


async def set_estimate(tx: Transaction, hold_id: UUID, estimate: Estimate) -> None:
    await tx.fetch("update holds set estimate = %(estimate)s where id = %(id)s", id=hold_id, estimate=Jsonb(estimate))


async def disconnected_gateways(database: Database) -> dict[str, bool]:
    """The gateway processes that have holds and no connection, each with whether its pod has a newer process."""
    rows = await database.fetch(
        """with connected as (select application_name as name from pg_stat_activity)
           select gateway, split_part(gateway, '/', 1) in (select split_part(name, '/', 1) from connected) as replaced
           from (select distinct gateway from holds where ended_at is null and strpos(gateway, '/') > 0) holding
           where not exists (select from connected where name = gateway)"""
    )
    return {row["gateway"]: row["replaced"] for row in rows}


async def end_holds_of(database: Database, gateway: str) -> set[str]:
    """Makes them due for `expire`, and returns their namespaces."""
    rows = await database.fetch(
        """update holds h set ended_at = clock(), deadline = least(deadline, clock()) from companies c
           where h.gateway = %(gateway)s and h.ended_at is null and c.id = h.company_id returning c.namespace""",
        gateway=gateway,
    )
    return {row["namespace"] for row in rows}


async def announce_spend(tx: Transaction, run_ids: Collection[UUID]) -> None:
    """Has the controller refresh each status that shows what these runs spend."""
    rows = await tx.fetch(
        """select 'Agent' as kind, a.slug from heartbeat_runs r join agents a on a.id = r.agent_id
           where r.id = any (%(ids)s)
           union
           select 'Issue', i.slug from heartbeat_runs r join issues i on i.id = any (r.lineage)
           where r.id = any (%(ids)s)""",
        ids=list(run_ids),
    )
    tx.refresh("Company", "-")
    for row in rows:
        tx.refresh(row["kind"], row["slug"])
