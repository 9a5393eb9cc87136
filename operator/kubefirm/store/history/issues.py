"""Issues, and what was said about them."""

from kubefirm.api.issue import Phase
from kubefirm.store.database import Transaction
from kubefirm.store.history.pages import Json, NoSuchObject, PagedQuery, Query, page, rows

# An Issue whose pod cannot start has no wait of its own.
_WAIT = "coalesce(i.wait, (select wait from heartbeat_runs where issue_id = i.id and completed_at is null))"
_COLUMNS = f"""i.slug as name, i.title, i.status as phase, i.assignee, i.parent, i.priority, i.origin, i.filed_by,
    i.attempts, i.created_at, i.updated_at, i.finished_at, i.archived_at as deleted_at, i.question,
    case when i.finished_at is null then {_WAIT} end as wait,
    case when i.status <> 'completed' and i.setback is not null
         then jsonb_build_object('reason', i.setback -> 'reason', 'message', i.setback -> 'message') end as setback,
    topped_up(i.budget_usd, i.extra, %(today)s) as budget_usd,
    coalesce((select spent from balances where (subject_id, scope) = (i.id, 'issue')), 0) as cost_usd,
    (select id from heartbeat_runs where issue_id = i.id order by created_at desc limit 1) as last_run"""
CURRENT = "select id from issues where company_id = %(company)s and slug = %(issue)s and not superseded"


class IssuesQuery(PagedQuery, frozen=True):
    phase: Phase | None = None
    agent: str | None = None
    parent: str | None = None
    stuck: bool = False  # failed, or waiting for anything but its turn
    deleted: bool = False  # those too whose objects are gone


class IssueQuery(Query, frozen=True):
    issue: str


class IssueItemsQuery(PagedQuery, frozen=True):
    issue: str


async def list_issues(tx: Transaction, query: IssuesQuery) -> Json:
    return await page(
        tx,
        query,
        _COLUMNS,
        "issues i where i.company_id = %(company)s",
        key=("i.position",),
        where={
            "phase": "i.status = %(phase)s",
            "agent": "i.assignee = %(agent)s",
            "parent": "i.parent = %(parent)s",
            "stuck": f"i.status <> 'completed' and (i.status = 'failed' or {_WAIT} ->> 'reason' <> 'Queued')",
            "present": "i.archived_at is null",
        },
        present=not query.deleted,
        today=tx.today,
    )


async def get_issue(tx: Transaction, query: IssueQuery) -> Json:
    found = await rows(
        tx,
        f"""select {_COLUMNS}, i.description, i.metadata, i.blocked_by, (
                select output_summary from heartbeat_runs where issue_id = i.id order by created_at desc limit 1
            ) as summary
            from issues i where i.id = ({CURRENT})""",
        issue=query.issue,
        today=tx.today,
    )
    if not found:
        raise NoSuchObject(f"There has been no Issue {query.issue} in {tx.namespace}.")
    return found[0]


async def comments(tx: Transaction, query: IssueItemsQuery) -> Json:
    return await page(
        tx,
        query,
        "id, created_at, author, author_type, body as text, run_id as run",
        f"comments where issue_id = ({CURRENT})",
        key=("position",),
        descending=False,
    )
