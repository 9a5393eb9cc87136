"""Approvals, from the request until its outcome has reached whoever asked, and the tool calls that they allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from kubefirm.api.status import InboxItem
from kubefirm.rules.approvals.requests import Approval
from kubefirm.rules.entities import Run
from kubefirm.store import activity
from kubefirm.store.database import Transaction, columns

_FIXED = "id, request, action_type, payload, subject_kind, subject, target_kind, target, requested_by, run_id"
_STATE = "status, policy, expires_at, resolved_at, decided_by, note, settled_at, outcome, delivered, closed"

_OF_ISSUE = """company_id = %(company)s and (subject_kind, subject) = ('Issue', %(issue)s) and not closed
               and run_id in (select id from heartbeat_runs where issue_id = %(issue_id)s)"""


async def open_for(tx: Transaction, kind: str, names: Collection[str]) -> list[Approval]:
    """In order: those shown on these objects or queued to be shown there, and those about to change them."""
    return await tx.load(
        Approval,
        f"""select {columns(Approval)} from approvals where company_id = %(company)s and (
               subject_kind = %(kind)s and subject = any (%(names)s) and not closed
               or target_kind = %(kind)s and target = any (%(names)s) and status = 'approved' and settled_at is null
           ) order by position""",
        kind=kind,
        names=list(names),
    )


async def insert(tx: Transaction, approvals: Sequence[Approval], *, by: activity.Actor | None = None) -> None:
    await tx.each(
        f"""insert into approvals (company_id, {_FIXED}, {_STATE})
            select %(company)s, {_FIXED}, {_STATE} from jsonb_populate_recordset(null::approvals, %(rows)s)""",
        list(approvals),
    )
    for approval in approvals:
        after = {"action": approval.action_type, "request": approval.request}
        after["subject"] = f"{approval.subject_kind}/{approval.subject}"
        actor = by or activity.named("human", approval.requested_by)
        activity.log(tx, "approval.requested", approval.id, by=actor, after=after)


async def save(tx: Transaction, changes: Sequence[tuple[Approval, Approval]]) -> None:
    await tx.each(
        f"""update approvals a set ({_STATE}) = (select {_STATE} from (select n.*) n)
            from jsonb_populate_recordset(null::approvals, %(rows)s) n where a.id = n.id""",
        [replace(new, payload={}) for old, new in changes if old != new],
    )
    for old, new in changes:
        if old.status != new.status:
            by = activity.named("human", new.decided_by) if new.decided_by else activity.CONTROLLER
            activity.log(tx, f"approval.{new.status}", new.id, by=by, after={"request": new.request})
        if new.to_carry_out and new.target is None and not old.to_carry_out:
            tx.notify_gateways()


async def annotate(tx: Transaction, note: InboxItem, *, subject: tuple[str, str]) -> None:
    await tx.fetch(
        """update approvals set note = left(concat_ws(e'\\n', note, %(note)s::text), 20000)
           where company_id = %(company)s and (request, subject_kind, subject) = (%(request)s, %(kind)s, %(name)s)""",
        request=note.request,
        kind=subject[0],
        name=subject[1],
        note=f"{note.by}: {note.text}",
    )


async def deliver(tx: Transaction, issue: str, *, known_at: datetime) -> bool:
    """Marks the outcomes that were in a run's brief as delivered. True if some outcomes are still undelivered."""
    rows = await tx.fetch(
        """update approvals set delivered = coalesce(settled_at <= %(known_at)s, false)
           where company_id = %(company)s and (subject_kind, subject) = ('Issue', %(issue)s) and not closed
             and run_id is not null and not delivered
           returning delivered""",
        issue=issue,
        known_at=known_at,
    )
    return not all(row["delivered"] for row in rows)


@dataclass(frozen=True, kw_only=True)
class ApprovedCall(Approval):
    claimed: bool
    abandoned: bool  # claimed for longer than a call can take; errands() has the same time
    due_since: datetime | None  # its approval, or the end of its last pause


async def as_stored(tx: Transaction, payload: dict[str, Any]) -> dict[str, Any]:
    """jsonb respells some numbers and holds no NUL, and a request's digest must be of what people are shown."""
    return dict((await tx.fetch("select %(payload)s as payload", payload=payload))[0]["payload"])


async def undelivered(tx: Transaction, run: Run, action: str, wanted: dict[str, Any]) -> Approval | None:
    """An earlier request for the same thing. Its reason may differ, unless the reason is the whole request."""
    found = await tx.load(
        Approval,
        f"""select {columns(Approval)} from approvals
            where {_OF_ISSUE} and not delivered and action_type = %(action)s
              and %(wanted)s in (payload, payload - 'reason')""",
        issue=run.issue,
        issue_id=run.issue_id,
        action=action,
        wanted=wanted,
    )
    return next(iter(found), None)


async def counts(tx: Transaction, run: Run) -> tuple[int, int]:
    """Of the run's Issue: those pending, and all."""
    (row,) = await tx.fetch(
        f"select count(*) filter (where status = 'pending') as pending, count(*) from approvals where {_OF_ISSUE}",
        issue=run.issue,
        issue_id=run.issue_id,
    )
    return row["pending"], row["count"]


async def is_being_hired(tx: Transaction, name: str) -> bool:
    sql = """select id from approvals
             where company_id = %(company)s and action_type = 'hire_agent' and target = %(name)s
               and settled_at is null"""
    return bool(await tx.fetch(sql, name=name))


async def approved_calls(tx: Transaction) -> list[ApprovedCall]:
    """The first of each Issue, so that its calls are made in the order in which they were asked for."""
    return await tx.load(
        ApprovedCall,
        f"""select distinct on (subject) {columns(Approval)}, started_at is not null as claimed,
                  coalesce(started_at + interval '6 minutes' <= clock(), false) as abandoned,
                  greatest(resolved_at, resumed_at) as due_since
           from approvals
           where company_id = %(company)s and status = 'approved' and settled_at is null and target is null
           order by subject, position""",
    )


async def pause(tx: Transaction, approval: Approval) -> None:
    """No gateway looks for the call until the trigger resume_calls sees a change in what stops runs."""
    await tx.fetch("update approvals set paused = true where id = %(id)s and not paused", id=approval.id)


async def claim(tx: Transaction, approval: Approval) -> bool:
    """True for one caller, ever."""
    claimed = await tx.fetch(
        """update approvals set started_at = %(now)s, outcome = null
           where id = %(id)s and started_at is null and settled_at is null returning id""",
        id=approval.id,
        now=tx.now,
    )
    if claimed:
        activity.log(tx, "approval.call_started", approval.id, by=activity.GATEWAY)
    return bool(claimed)


async def report(tx: Transaction, approval: Approval, outcome: str, *, claimed: bool, final: bool) -> None:
    """Does nothing if this gateway has not `claimed` the call and another one has."""
    if await tx.fetch(
        """update approvals set outcome = %(outcome)s, settled_at = %(settled)s
           where id = %(id)s and settled_at is null and (started_at is not null) = %(claimed)s returning id""",
        id=approval.id,
        outcome=outcome,
        settled=tx.now if final else None,
        claimed=claimed,
    ):
        tx.notify_controller("Issue", approval.subject)
        if final:
            activity.log(tx, "approval.call_settled", approval.id, by=activity.GATEWAY, after={"started": claimed})
            tx.notify_gateways()  # the Issue's next call has its turn
