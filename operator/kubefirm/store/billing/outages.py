"""A company's outages, and the Issues that wait for them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from psycopg.types.json import Jsonb

from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.entities import Company, Run
from kubefirm.store import activity
from kubefirm.store.database import Transaction

_WAITING = "i.company_id = %(company)s and i.wait ->> 'reason' = 'ProviderUnavailable'"


class Waiting(NamedTuple):
    issue: str
    agent: str


async def save(tx: Transaction, company: Company, outages: Sequence[Outage], *, by: activity.Actor) -> None:
    """The new revision makes every gateway read the company again before its next hold."""
    sql = "update companies set outages = %(outages)s, revision = revision + 1 where id = %(company)s"
    await tx.fetch(sql, outages=Jsonb(outages))
    before, after = ({(each.provider, each.model) for each in side} for side in (company.outages, outages))
    for action, changed in (("unavailable", after - before), ("available", before - after)):
        for provider, model in changed:
            activity.log(
                tx, f"company.provider_{action}", company.id, by=by, after={"provider": provider, "model": model}
            )


async def waiting_issues(tx: Transaction) -> list[str]:
    return [row["slug"] for row in await tx.fetch(f"select slug from issues i where {_WAITING}")]


async def held_up(tx: Transaction) -> set[str]:
    """The Agents that have a waiting Issue."""
    return {row["assignee"] for row in await tx.fetch(f"select distinct assignee from issues i where {_WAITING}")}


async def next_probes(tx: Transaction) -> list[Waiting]:
    """Each Agent's best Issue to try a provider with, best first.

    Idle Agents lead, and then Issues that a person has woken. The rest take turns, in case it is one Issue's request
    that breaks the provider.
    """
    rows = await tx.fetch(
        f"""select slug as issue, assignee as agent from (
                select distinct on (assignee) slug, assignee, row_number() over (
                    order by exists (select from heartbeat_runs where company_id = %(company)s
                                     and agent_id = i.assigned_agent_id and completed_at is null),
                             requested_by is null or trigger <> 'user',
                             (select max(created_at) from heartbeat_runs where issue_id = i.id) nulls first,
                             priority desc, position) as rank
                from issues i where {_WAITING} and coalesce((setback ->> 'retry_at')::timestamptz <= %(now)s, true)
                order by assignee, rank
            ) best order by rank""",
        now=tx.now,
    )
    return [Waiting(**row) for row in rows]


async def in_a_row(tx: Transaction, run: Run, reasons: Collection[str]) -> tuple[int, int]:
    """How many of its Issue's earlier runs in a row ended for these reasons, and how many of those count as paid.

    A run that has cost only estimates counts once the provider has answered a call since. Until then it is just down.
    """
    (row,) = await tx.fetch(
        """select count(*) as runs, count(*) filter (where cost_usd > 0 and created_at < (
                      select max(created_at) from cost_events
                      where company_id = %(company)s and day >= %(today)s - 1 and not (estimated or reported)
                        and provider = coalesce(%(provider)s, provider))) as paid
           from heartbeat_runs
           where issue_id = %(id)s and completed_at is not null and created_at > coalesce((
               select max(created_at) from heartbeat_runs where issue_id = %(id)s
                 and (triggered_by = 'user' or completed_at is not null and coalesce(reason <> all (%(reasons)s), true))
           ), '-infinity')""",
        id=run.issue_id,
        reasons=list(reasons),
        today=tx.today,
        provider=run.failed_call and run.failed_call.provider,
    )
    return row["runs"], row["paid"]


async def had_answer(tx: Transaction, run_id: UUID) -> bool:
    sql = "select id from cost_events where run_id = %(id)s and not (estimated or reported) limit 1"
    return bool(await tx.fetch(sql, id=run_id))
