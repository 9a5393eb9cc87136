"""A company's outages, and the Issues that wait for them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from psycopg.types.json import Jsonb

from kubefirm.rules.billing.outages import Outage
from kubefirm.rules.entities import Company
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


async def held_up(tx: Transaction, agents: Collection[str]) -> set[str]:
    """Those of these Agents that have a waiting Issue."""
    sql = f"select distinct assignee as name from issues i where {_WAITING} and assignee = any (%(agents)s)"
    return {row["name"] for row in await tx.fetch(sql, agents=list(agents))}


async def next_probes(tx: Transaction) -> list[Waiting]:
    """Each Agent's best Issue to try a provider with, best first.

    One that a person has woken leads. Then they take turns, in case it is one Issue's request that breaks the provider.
    """
    rows = await tx.fetch(
        f"""select slug as issue, assignee as agent from (
                select distinct on (assignee) slug, assignee, row_number() over (
                    order by requested_by is null or trigger <> 'user',
                             (select max(created_at) from heartbeat_runs where issue_id = i.id) nulls first,
                             priority desc, position) as rank
                from issues i where {_WAITING} and coalesce((setback ->> 'retry_at')::timestamptz <= %(now)s, true)
                order by assignee, rank
            ) best order by rank""",
        now=tx.now,
    )
    return [Waiting(**row) for row in rows]


async def in_a_row(tx: Transaction, issue_id: UUID, reasons: Collection[str]) -> tuple[int, int]:
    """How many of the Issue's latest runs ended for these reasons, and how many of those had spent money."""
    (row,) = await tx.fetch(
        """select count(*) as runs, count(*) filter (where cost_usd > 0) as paid from heartbeat_runs
           where issue_id = %(id)s and completed_at is not null and created_at > coalesce((
               select max(created_at) from heartbeat_runs where issue_id = %(id)s
                 and (triggered_by = 'user' or completed_at is not null and coalesce(reason <> all (%(reasons)s), true))
           ), '-infinity')""",
        id=issue_id,
        reasons=list(reasons),
    )
    return row["runs"], row["paid"]
