"""Issues, their subtasks and their blockers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import LiteralString
from uuid import UUID

from kubefirm.api.issue import IssueSpec
from kubefirm.rules.entities import Issue
from kubefirm.rules.notifications import messages
from kubefirm.rules.work.issues import AWAITING_TICK, MAX_DEPTH, Link
from kubefirm.store import activity, outbox
from kubefirm.store.database import Transaction

_STATE = """archived_at, wait, assigned_agent_id, parent_id, status, finished_at, attempts, rounds, trigger, admitted,
            requested_by, setback, question, terms, extra, budget_usd, reruns, stop, follow_up"""
_DECLARED = "source, assignee, parent, blocked_by, suspended"
_FIXED = "id, slug, origin, filed_by, dedupe_key"
# Without the text, which only briefs need.
_COLUMNS = ", ".join(f"i.{column.strip()}" for column in f"{_FIXED}, {_DECLARED}, {_STATE}".split(","))
_CURRENT = "i.company_id = %(company)s and not i.superseded"
_OPEN = "i.company_id = %(company)s and i.archived_at is null and i.finished_at is null"


async def load(tx: Transaction, slugs: Collection[str]) -> dict[str, Issue]:
    sql = f"select {_COLUMNS} from issues i where {_CURRENT} and i.slug = any (%(slugs)s)"
    return {issue.slug: issue for issue in await tx.load(Issue, sql, slugs=list(slugs))} if slugs else {}


# Tree queries go up by name, or down a whole level at a time. If one parent has most of a company's Issues, the
# planner would scan them all for each Issue whose subtasks are looked up separately.
def _above(start: LiteralString) -> LiteralString:
    return f"""above (slug) as (
                   {start}
                   union
                   select (select i.parent from issues i where {_CURRENT} and i.slug = above.slug) from above
               )"""


async def lineages(tx: Transaction, slugs: Collection[str]) -> list[Issue]:
    """These Issues and their ancestors."""
    sql = f"""with recursive {_above("select unnest(%(slugs)s::text[])")}
              select {_COLUMNS} from issues i where {_CURRENT} and i.slug = any (array(select * from above))"""
    return await tx.load(Issue, sql, slugs=list(slugs)) if slugs else []


async def links(tx: Transaction, slugs: Collection[str], *, blocked: bool) -> list[Link]:
    """The open subtasks of these Issues. If there are any, or one is `blocked`, also all that may be on a cycle.

    A cycle needs a blocker somewhere, so each Issue on it has one, or is above an Issue that does.
    """
    link = "i.slug, i.parent, i.blocked_by, coalesce(i.wait ->> 'reason' = 'Cycle', false) as reports_cycle"
    rows = await tx.fetch(
        f"""with recursive subtasks as (
                select {link} from issues i where {_OPEN} and i.parent = any (%(slugs)s)
            ), suspects as (
                select {link} from issues i
                where {_OPEN} and (i.blocked_by <> '{{}}' or i.wait ->> 'reason' = 'Cycle')
                  and (%(blocked)s or exists (select from subtasks))
            ), {_above("select parent from suspects")}
            select * from subtasks
            union all
            select * from suspects
            union all
            select {link} from issues i
            where {_CURRENT} and {_OPEN} and i.slug = any (array(select * from above))
              and exists (select from suspects)""",
        slugs=list(slugs),
        blocked=blocked,
    )
    return [Link(**row) for row in rows]


async def mirror(
    tx: Transaction, changes: Sequence[tuple[Issue | None, Issue, IssueSpec]], *, by: activity.Actor | None = None
) -> None:
    await tx.each(
        """with old as (
               update issues set superseded = true, archived_at = coalesce(archived_at, clock())
               where company_id = %(company)s and id in (select value::uuid from jsonb_array_elements_text(%(rows)s))
               returning slug
           )
           update approvals set closed = true
           where company_id = %(company)s and subject_kind = 'Issue' and subject in (select * from old)
             and not closed and status <> 'pending'""",
        [old.id for old, new, _ in changes if old and old.id != new.id],
    )
    edited = f"title, description, priority, {_DECLARED}, {_STATE}"
    await tx.each(
        f"""insert into issues as i (company_id, created_at, {_FIXED}, metadata, {edited})
            select %(company)s, created_at, {_FIXED}, metadata, {edited}
            from jsonb_populate_recordset(null::issues, %(rows)s)
            on conflict (id) do update set metadata = excluded.metadata || i.notes,
                                           ({edited}) = (select {edited} from (select excluded.*) e)""",
        [
            dict(spec) | vars(new) | {"created_at": new.source.created_at if new.source else tx.now}
            for _, new, spec in changes
        ],
    )
    for old, new, _ in changes:
        activity.log_mirrored(tx, "issue", old, new, by=by)
        if old and old.id == new.id:
            _log_status(tx, old, new, by=activity.author(new))


async def save(
    tx: Transaction, changes: Sequence[tuple[Issue, Issue]], *, by: activity.Actor = activity.CONTROLLER
) -> None:
    changes = [(old, new) for old, new in changes if old != new]
    await tx.each(
        f"""update issues i set ({_STATE}) = (select {_STATE} from (select n.*) n)
            from jsonb_populate_recordset(null::issues, %(rows)s) n where i.id = n.id""",
        [replace(new, source=None) for _, new in changes],
    )
    for old, new in changes:
        if new.archived_at and not old.archived_at:
            activity.log(tx, "issue.archived", new.id)
        _log_status(tx, old, new, by=by)
    await outbox.post(
        tx,
        (
            messages.of_failure(new.slug, f"{new.id}/{tx.now}", new.setback.reason, new.setback.message)
            for old, new in changes
            if new.status == "failed" != old.status and new.setback
        ),
    )


def _log_status(tx: Transaction, old: Issue, new: Issue, *, by: activity.Actor) -> None:
    if old.status != new.status:
        cause = new.wait if new.status == "blocked" else new.setback
        after = {"status": new.status} | ({"reason": cause.reason} if cause else {})
        activity.log(tx, "issue.status_changed", new.id, by=by, before={"status": old.status}, after=after)


async def dependents(tx: Transaction, changed: Collection[Issue], *, edited: Collection[str]) -> list[str]:
    """Those that wait for the changed Issues, and all below the edited ones, whose budget and stops they share."""
    if not changed:
        return []
    rows = await tx.fetch(
        f"""with recursive below (slugs, depth) as (
                select %(edited)s::text[], 0
                union all
                select array(select i.slug from issues i where {_CURRENT} and i.parent = any (slugs)), depth + 1
                from below where slugs <> '{{}}' and depth <= %(deepest)s
            )
            select unnest(slugs) as slug from below where depth > 0
            union
            select i.slug from issues i
            where {_CURRENT} and i.blocked_by <> '{{}}' and i.blocked_by && %(changed)s and i.finished_at is null""",
        changed=[issue.slug for issue in changed],
        edited=list(edited),
        deepest=MAX_DEPTH,
    )
    return [*(row["slug"] for row in rows), *(issue.parent for issue in changed if issue.parent)]


async def next_queued(
    tx: Transaction, *, company_limit: int, most: int, except_agents: Collection[str] = ()
) -> dict[str, str]:
    """The queued Issues that there is room to start now, by priority and then age, each with its agent."""
    rows = await tx.fetch(
        """with live as (
               select agent_id, count(*) as runs from heartbeat_runs
               where company_id = %(company)s and completed_at is null group by agent_id
           )
           select i.slug, a.slug as agent
           from (select distinct assigned_agent_id as id from issues
                 where company_id = %(company)s and wait ->> 'reason' = 'Queued') wanted
           join agents a using (id)
           left join live on live.agent_id = a.id,
           lateral (
               select slug, priority, created_at, position from issues
               where company_id = %(company)s and assigned_agent_id = a.id and wait ->> 'reason' = 'Queued'
               order by priority desc, created_at, position
               limit greatest(a.max_concurrent_runs - coalesce(live.runs, 0), 0)
           ) i
           where a.slug <> all (%(except_agents)s)
           order by i.priority desc, i.created_at, i.position
           limit least(%(most)s, greatest(%(limit)s - (select coalesce(sum(runs), 0) from live), 0))""",
        limit=company_limit,
        most=most,
        except_agents=list(except_agents),
    )
    return {row["slug"]: row["agent"] for row in rows}


async def admit(tx: Transaction, agents: Collection[str], *, woken_by: str | None = None) -> list[str]:
    """Releases the Issues that only wait for a tick of these agents."""
    rows = await tx.fetch(
        """update issues set admitted = true, trigger = %(trigger)s, requested_by = %(by)s
           where company_id = %(company)s and assignee = any (%(agents)s) and status <> 'completed'
             and archived_at is null and wait ->> 'reason' = %(reason)s
           returning slug""",
        agents=list(agents),
        reason=AWAITING_TICK,
        trigger="user" if woken_by else "schedule",
        by=woken_by,
    )
    return [row["slug"] for row in rows]


async def skip_backoff(tx: Transaction, agents: Collection[str]) -> list[str]:
    """Releases the Issues of these agents that wait to be tried again."""
    rows = await tx.fetch(
        """update issues set setback = null
           where company_id = %(company)s and assignee = any (%(agents)s) and status <> 'completed'
             and archived_at is null and finished_at is null and setback ? 'retry_at'
           returning slug""",
        agents=list(agents),
    )
    return [row["slug"] for row in rows]


async def with_unfinished_routine(tx: Transaction, agents: Collection[str]) -> set[str]:
    rows = await tx.fetch(
        """select assignee from issues
           where company_id = %(company)s and assignee = any (%(agents)s) and status <> 'completed'
             and archived_at is null and origin = 'routine' and finished_at is null""",
        agents=list(agents),
    )
    return {row["assignee"] for row in rows}


async def spec(tx: Transaction, issue_id: UUID) -> IssueSpec:
    (found,) = await tx.load(
        IssueSpec,
        """select title, description, priority, budget_usd, metadata, assignee, parent, blocked_by,
                  suspended as suspend
           from issues where id = %(id)s""",
        id=issue_id,
    )
    return found
