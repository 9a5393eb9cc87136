"""Who did what, and who allowed it."""

from typing import Literal

from kubefirm.api.oversight import Action
from kubefirm.store.database import Transaction
from kubefirm.store.history.pages import Json, PagedQuery, page

_RARE = 400  # entries
_NAMED = {"Company": "companies where", "Agent": "agents where", "Issue": "issues where not superseded and"}
_SUBJECT = """case subject_kind  -- a Company's approvals are not stored under its name
    when 'Company' then (select slug from companies where id = %(company)s) else subject end"""
_ABOUT = f"subject in (%(name)s, '-') and {_SUBJECT} = %(name)s"  # the first part is for the index


class ActivityQuery(PagedQuery, frozen=True):
    kind: Literal["Company", "Agent", "Issue"] | None = None
    name: str | None = None
    actor: str | None = None
    action: str | None = None  # or its start, as in `approval.`


class ApprovalsQuery(PagedQuery, frozen=True):
    status: Literal["pending", "approved", "rejected", "expired"] | None = None
    action: Action | None = None
    kind: Literal["Company", "Agent", "Issue"] | None = None
    name: str | None = None
    request: str | None = None


async def activity(tx: Transaction, query: ActivityQuery) -> Json:
    named = _NAMED[query.kind or "Issue"]
    positions = None if query.action is None else await _positions_if_rare(tx, query.action)
    return await page(
        tx,
        query,
        f"""l.position, l.created_at, l.actor_type, l.actor_name as actor, l.action, l.entity_type, l.before, l.after,
           case l.entity_type
               when 'issue' then (select 'issue/' || slug from issues where id = l.entity_id)
               when 'agent' then (select 'agent/' || slug from agents where id = l.entity_id)
               when 'company' then (select 'company/' || slug from companies where id = l.entity_id)
               else (select lower(subject_kind) || '/' || {_SUBJECT} from approvals where id = l.entity_id)
           end as object""",
        "activity_log l where l.company_id = %(company)s",
        key=("l.position",),
        where={
            "name": f"""l.entity_id = any (array(
                            select id from {named} slug = %(name)s union all
                            select id from approvals where subject_kind = coalesce(%(kind)s, 'Issue') and {_ABOUT}))""",
            "actor": "l.actor_name = %(actor)s",
            "action": "starts_with(l.action, %(action)s)" if positions is None else "l.position = any (%(positions)s)",
        },
        positions=positions,
    )


async def _positions_if_rare(tx: Transaction, action: str) -> list[int] | None:
    """The planner knows only how common an action is among all companies, so it may search one's whole history."""
    rows = await tx.fetch(
        """select position from activity_log where company_id = %(company)s and starts_with(action, %(action)s)
           order by action using ~<~ limit %(most)s + 1""",
        action=action,
        most=_RARE,
    )
    return [row["position"] for row in rows] if len(rows) <= _RARE else None


async def approvals(tx: Transaction, query: ApprovalsQuery) -> Json:
    """`kind` and `name` are of the object that carries the condition. One with no `expiresAt` awaits its turn."""
    return await page(
        tx,
        query,
        f"""id, request, action_type as action, payload, status, subject_kind as kind, {_SUBJECT} as name,
           target_kind, target, requested_by, run_id as run, created_at, expires_at, resolved_at, decided_by, note,
           outcome""",
        "approvals where company_id = %(company)s",
        key=("position",),
        where={
            "status": "status = %(status)s",
            "action": "action_type = %(action)s",
            "kind": "subject_kind = %(kind)s",
            "name": _ABOUT,
            "request": "request = %(request)s",
        },
    )
