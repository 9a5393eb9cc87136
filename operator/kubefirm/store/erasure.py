"""Removes text from the history. The amounts stay."""

from uuid import UUID

from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction

_DELETED = (
    "messages",
    "steps",
    "comments",
    "memories",
    "documents",
    "notifications",
    "security_decisions",
    "model_checks",
    "hold_queues",
    "mcp_sessions",
)
# What is left of a spec still parses, so that the namespace can be used again.
_BLANKED = {
    "companies": """name = slug, metadata = '{}', providers = '[]', overruns = '[]', outages = '[]', wait = null,
                    stop = null,
                    spec = jsonb_build_object('monthlyBudgetUSD', monthly_budget_usd::text),
                    terms = terms #- '{declared,strategy}' #- '{approved,strategy}' #- '{granted,strategy}'
                                  #- '{declared,providers}' #- '{approved,providers}'""",
    "agents": """name = slug, role = '', system_prompt = null, adapter_config = '{}', wait = null, stop = null,
                 archived_at = coalesce(archived_at, clock())""",
    "agent_revisions": """spec = '{"role": "(erased)", "adapter": {"type": "shell", "command": "false"}}'""",
    "issues": """title = '(erased)', description = null, metadata = '{}', notes = '{}', question = null, wait = null,
                 setback = jsonb_set(setback - 'refusal' - 'failed_call', '{message}', '"(erased)"'),
                 dedupe_key = null, stop = null, follow_up = null, archived_at = coalesce(archived_at, clock())""",
    "heartbeat_runs": """brief = null, intent = null, output_summary = null, output_tail = null, error_message = null,
                         failed_call = null""",
    "approvals": """payload = '{}', note = null, outcome = null, closed = true,
                    settled_at = coalesce(settled_at, clock()),
                    status = case status when 'pending' then 'expired' else status end""",
}


async def remaining_objects(tx: Transaction) -> list[str]:
    """The objects and Jobs that must be gone before the company can be erased."""
    rows = await tx.fetch(
        """select 'company/' || slug as name from companies where id = %(company)s and archived_at is null
           union all
           select 'agent/' || slug from agents
           where company_id = %(company)s and archived_at is null and source is not null
           union all
           select 'issue/' || slug from issues
           where company_id = %(company)s and archived_at is null and source is not null
           union all
           select 'job/' || job_name from heartbeat_runs where company_id = %(company)s and completed_at is null"""
    )
    return [row["name"] for row in rows]


async def erase(tx: Transaction, *, by: activity.Actor) -> None:
    for table in _DELETED:
        await tx.fetch(f"delete from {table} where company_id = %(company)s")
    for table, blanks in _BLANKED.items():
        await tx.fetch(
            f"update {table} set {blanks} where {'id' if table == 'companies' else 'company_id'} = %(company)s"
        )
    activity.log(tx, "company.erased", tx.company_id, by=by)


async def expire_transcripts(database: Database, *, days: float, batch: int = 200) -> int:
    """Deletes the transcripts of older runs, and returns their number. An unfinished Issue keeps its conversation."""
    count, last = 0, UUID(int=0)
    # Each batch starts after the last one, so that it does not scan the finished ones again.
    while rows := await database.fetch(
        """with old as (
               select r.id from heartbeat_runs r join issues i on i.id = r.issue_id
               where r.id > %(last)s and r.brief is not null and r.completed_at < clock() - %(days)s * interval '1 day'
                 and (i.finished_at is not null or i.archived_at is not null)
               order by r.id limit %(batch)s
           ), steps as (delete from steps where run_id in (select id from old)
           ), messages as (delete from messages where run_id in (select id from old))
           update heartbeat_runs set brief = null, output_tail = null where id in (select id from old) returning id""",
        days=days,
        last=last,
        batch=batch,
    ):
        count, last = count + len(rows), max(row["id"] for row in rows)
    return count
