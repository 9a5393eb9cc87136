"""What metrics and traces show. It has counts, times and costs, and no text."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from kubefirm.store.billing.corrections import CORRECTED_USD
from kubefirm.store.database import Database, Transaction

Row = dict[str, Any]


async def ended_runs(tx: Transaction, run_ids: Collection[UUID]) -> list[Row]:
    return await tx.fetch(
        """select r.id, r.created_at, r.completed_at, r.status, r.reason, r.attempt, r.triggered_by,
                  r.cost_usd, r.conversation_id, r.agent_id, r.agent_version, a.slug as agent, i.slug as issue
           from heartbeat_runs r join agents a on a.id = r.agent_id join issues i on i.id = r.issue_id
           where r.company_id = %(company)s and r.id = any (%(ids)s) and r.completed_at is not null""",
        ids=list(run_ids),
    )


async def steps(tx: Transaction, run_id: UUID) -> list[Row]:
    """In order. A step is written as it ends, and a billed model call's key is the id of its cost event.

    A call whose gateway died has only that event.
    """
    return await tx.fetch(
        f"""select coalesce(s.key, e.id::text) as key, coalesce(s.type, 'model') as type, s.name,
                   coalesce(s.model, e.model) as model, s.success is true as success,
                   coalesce(s.created_at, e.created_at) as ended_at,
                   coalesce(s.latency_ms, 0) * interval '1 ms' as took,
                   s.input_tokens, s.output_tokens, e.cache_read_tokens, e.cache_write_tokens,
                   coalesce({CORRECTED_USD}, e.amount_usd) as amount_usd, coalesce(s.provider, e.provider) as provider
            from (select * from steps where company_id = %(company)s and run_id = %(run)s) s
            full join (select * from cost_events where run_id = %(run)s and corrects is null) e on e.id::text = s.key
            where s.key is not null or e.estimated order by s.sequence, e.created_at""",
        run=run_id,
    )


async def gauges(database: Database) -> list[Row]:
    return await database.fetch(
        """select c.namespace, money.ceiling as budget, money.spent, money.held, runs.*, asked.*,
                  (select coalesce(jsonb_object_agg(status, count), '{}') from (
                       select status, count(*) from issues where company_id = c.id and archived_at is null
                       group by status) phases) as issues
           from companies c,
                accounts(c.id, today(c.timezone, c.earliest_day), '{}', '{}', null) money,
                lateral (select count(*) filter (where status = 'pending') as pending,
                                count(*) filter (where status = 'running') as running,
                                extract(epoch from clock() - min(created_at) filter (where status = 'pending'))
                                    as pending_for
                         from heartbeat_runs where company_id = c.id and completed_at is null) runs,
                lateral (select count(*) as approvals, extract(epoch from clock() - min(created_at)) as approval_for
                         from approvals where company_id = c.id and status = 'pending') asked
           where c.archived_at is null and money.scope = 'company'"""
    )
