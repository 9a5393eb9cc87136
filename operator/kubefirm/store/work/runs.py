"""Heartbeat runs, from dispatch to their end."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any, Literal, LiteralString, NamedTuple
from uuid import UUID

from kubefirm.rules.entities import Agent, FailedCall, Issue, Run
from kubefirm.rules.waits import Wait
from kubefirm.rules.work.results import Result
from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction

# After its timeout a runner has this long to report by itself.
GRACE = timedelta(seconds=15)

RUNNING = "is_running(r.status, r.deadline, clock())"

_SELECT = """select r.id, r.agent_id, r.issue_id, a.slug as agent, i.slug as issue, r.agent_version, r.status,
                    r.triggered_by, r.attempt, r.created_at, r.started_at, r.completed_at, r.deadline, r.reason,
                    r.error_message, r.output_summary, r.job_name, r.job_created, r.job_released, r.pod_uid, r.wait,
                    r.refusal, r.failed_call, r.intent
             from heartbeat_runs r join agents a on a.id = r.agent_id join issues i on i.id = r.issue_id
             where r.company_id = %(company)s"""


class Dispatch(NamedTuple):
    issue: Issue
    agent: Agent
    lineage: list[Issue]
    brief: dict[str, Any] | None  # for a dry run; a real one is given its brief when it starts
    id: UUID


async def _where(tx: Transaction, condition: LiteralString, **parameters: Any) -> list[Run]:
    return await tx.load(Run, f"{_SELECT} and {condition}", **parameters)


async def load(tx: Transaction, ids: Collection[UUID]) -> list[Run]:
    return await _where(tx, "r.id = any (%(ids)s)", ids=list(ids))


async def running(tx: Transaction, run_id: UUID) -> Run | None:
    """None once the run's token is no longer valid."""
    return next(iter(await _where(tx, f"r.id = %(id)s and {RUNNING}", id=run_id)), None)


async def of_job(tx: Transaction, job_name: str) -> Run | None:
    return next(iter(await _where(tx, "r.job_name = %(job)s", job=job_name)), None)


async def known_jobs(database: Database, namespace: str, names: Collection[str]) -> set[str]:
    rows = await database.fetch(
        "select job_name from heartbeat_runs where company_id = company_in(%(ns)s) and job_name = any (%(names)s)",
        ns=namespace,
        names=list(names),
    )
    return {row["job_name"] for row in rows}


async def latest(tx: Transaction, of: Literal["agent_id", "issue_id"], ids: Collection[UUID]) -> dict[UUID, Run]:
    newest = f"select id from heartbeat_runs where {of} = subject order by created_at desc limit 1"
    found = await _where(
        tx, f"r.id = any (array(select ({newest}) from unnest(%(ids)s::uuid[]) subject))", ids=list(ids)
    )
    return {getattr(run, of): run for run in found}


async def live_counts(tx: Transaction, agent_ids: Collection[UUID]) -> dict[UUID, int]:
    rows = await tx.fetch(
        """select agent_id, count(*) from heartbeat_runs
           where company_id = %(company)s and agent_id = any (%(ids)s) and completed_at is null group by agent_id""",
        ids=list(agent_ids),
    )
    return {row["agent_id"]: row["count"] for row in rows}


async def live(tx: Transaction) -> list[Run]:
    return await _where(tx, "r.completed_at is null")


async def issues_in_progress(tx: Transaction, agent_ids: Collection[UUID]) -> list[str]:
    condition = "r.agent_id = any (%(ids)s) and r.completed_at is null"
    return [run.issue for run in await _where(tx, condition, ids=list(agent_ids))] if agent_ids else []


def job_name(issue: str, run_id: UUID) -> str:
    """Short enough that its pod's name is not cut."""
    return f"{issue[:40].replace('.', '-').rstrip('-')}-{run_id.hex[:12]}"


async def insert(tx: Transaction, dispatches: Sequence[Dispatch]) -> None:
    rows = []
    for issue, agent, lineage, brief, run_id in dispatches:
        by_person = issue.trigger in ("assignment", "user")
        rows.append(
            {
                "id": run_id,
                "agent_id": agent.id,
                "issue_id": issue.id,
                "agent_version": agent.revision,
                "triggered_by": issue.trigger,
                "requested_by": issue.requested_by
                or (activity.author(issue) if by_person else activity.CONTROLLER).name,
                "attempt": issue.attempts + 1,
                "lineage": [relative.id for relative in lineage],
                "budget_usd": agent.spec.max_run_cost_usd,
                "job_released": brief is not None,
            }
            | (
                {"status": "dry_run", "brief": brief, "completed_at": tx.now}
                if brief
                else {"status": "pending", "job_name": job_name(issue.slug, run_id)}
            )
        )
        after = {"run": run_id, "agent": agent.slug, "triggeredBy": issue.trigger}
        activity.log(tx, "issue.dry_run" if brief else "issue.run_dispatched", issue.id, after=after)
    columns = """id, agent_id, issue_id, agent_version, triggered_by, requested_by, attempt, lineage, budget_usd,
                 job_released, status, brief, completed_at, job_name"""
    await tx.each(
        # After the Issue's earlier runs even if the clock has stepped back, as it can when Postgres fails over.
        f"""insert into heartbeat_runs (company_id, {columns}, created_at)
            select %(company)s, {columns}, greatest(
                clock(), (select max(created_at) + '1 microsecond' from heartbeat_runs where issue_id = n.issue_id))
            from jsonb_populate_recordset(null::heartbeat_runs, %(rows)s) n""",
        rows,
    )


async def start(tx: Transaction, run: Run, *, pod_uid: str, limit: timedelta, brief: dict[str, Any]) -> None:
    await tx.fetch(
        """with conversation as (
               insert into conversations (company_id, agent_id, issue_id) values (%(company)s, %(agent)s, %(issue)s)
               on conflict (issue_id, agent_id) do update set last_activity_at = clock() returning id
           )
           update heartbeat_runs
           set status = 'running', started_at = %(now)s, deadline = %(deadline)s, pod_uid = %(pod)s, job_created = true,
               brief = %(brief)s, wait = null, conversation_id = (select id from conversation)
           where id = %(id)s""",
        id=run.id,
        agent=run.agent_id,
        issue=run.issue_id,
        now=tx.now,
        deadline=tx.now + limit + GRACE,
        pod=pod_uid,
        brief=brief,
    )


async def brief(tx: Transaction, run_id: UUID) -> dict[str, Any]:
    (row,) = await tx.fetch("select brief from heartbeat_runs where id = %(id)s", id=run_id)
    return dict(row["brief"])


async def save_log(tx: Transaction, run_id: UUID, log: str) -> bool:
    """False once the run's token is no longer valid."""
    sql = f"update heartbeat_runs r set output_tail = %(log)s where id = %(id)s and {RUNNING} returning id"
    return bool(await tx.fetch(sql, id=run_id, log=log))


def actor(run: Run) -> activity.Actor:
    return activity.Actor("agent", run.agent_id, run.agent)


async def end(tx: Transaction, run: Run, result: Result) -> list[str]:
    """Returns the Issues whose cost includes this run's, if it cost anything."""
    failed = result.outcome == "failed"
    (row,) = await tx.fetch(
        """update heartbeat_runs r set status = %(status)s, completed_at = %(now)s, output_summary = %(summary)s,
                                       reason = %(reason)s, error_message = %(message)s, wait = null,
                                       output_tail = coalesce(%(log)s, output_tail)
           where id = %(id)s
           returning array(select i.slug from issues i where i.id = any (r.lineage) and r.cost_usd > 0) as charged""",
        id=run.id,
        status=result.outcome,
        now=tx.now,
        summary=result.summary or None,
        log=result.log,
        reason=result.reason if failed else None,
        message=result.message if failed else None,
    )
    return list(row["charged"])


async def set_wait(tx: Transaction, run: Run, wait: Wait | None) -> None:
    await tx.fetch(
        "update heartbeat_runs set wait = %(wait)s where id = %(id)s and status = 'pending'",
        id=run.id,
        wait=wait,
    )
    tx.notify_controller("Issue", run.issue)


async def set_call_wait(tx: Transaction, run_id: UUID, wait: Wait | None) -> None:
    """Shows that a model call of the run waits, or no longer does."""
    await _update_running(tx, "wait", run_id, wait)


async def set_failed_call(tx: Transaction, run_id: UUID, call: FailedCall | None) -> None:
    await _update_running(tx, "failed_call", run_id, call)


async def _update_running(tx: Transaction, column: Literal["wait", "failed_call"], run_id: UUID, value: object) -> None:
    changed = await tx.fetch(
        f"""update heartbeat_runs r set {column} = %(value)s
            where id = %(id)s and status = 'running' and {column} is distinct from %(value)s::jsonb
            returning (select slug from issues where id = r.issue_id)""",
        id=run_id,
        value=value,
    )
    for row in changed:
        tx.refresh("Issue", row["slug"])


async def mark_job(tx: Transaction, run_ids: Collection[UUID], step: Literal["job_created", "job_released"]) -> None:
    if run_ids:
        await tx.fetch(f"update heartbeat_runs set {step} = true where id = any (%(ids)s)", ids=list(run_ids))
