"""Corrections of estimated costs. The ledger is append-only, so each one adds events."""

from decimal import Decimal
from uuid import UUID

from kubefirm.rules.billing.corrections import BookedCall
from kubefirm.rules.text import decimal
from kubefirm.store import activity
from kubefirm.store.database import Transaction

# What the event `e` has been corrected to, or null. Its corrections have its run and day, and each of those an index.
CORRECTED_USD = """case when not e.estimated then null
    when e.run_id is null then e.amount_usd + (
        select sum(c.amount_usd) from cost_events c
        where (c.company_id, c.day, c.corrects) = (e.company_id, e.day, e.id))
    else e.amount_usd + (select sum(c.amount_usd) from cost_events c where (c.run_id, c.corrects) = (e.run_id, e.id))
    end"""


async def load(tx: Transaction, event_id: UUID) -> BookedCall | None:
    found = await tx.load(
        BookedCall,
        f"""select e.id, e.estimated, e.platform, e.amount_usd, e.corrects, {CORRECTED_USD} as corrected_usd, exists (
                select from activity_log l
                where l.company_id = e.company_id and l.action = 'company.adopted' and l.after ? 'restored'
                  and l.created_at > e.created_at) as restored
            from cost_events e where e.company_id = %(company)s and e.id = %(id)s""",
        id=event_id,
    )
    return next(iter(found), None)


async def book(tx: Transaction, call: BookedCall, amount: Decimal, *, by: activity.Actor) -> list[str]:
    """Moves every balance in dollars that the call counted against. Returns the Issues among them."""
    rows = await tx.fetch(
        """with e as (
               select e.*, r.lineage from cost_events e left join heartbeat_runs r on r.id = e.run_id
               where e.company_id = %(company)s and e.id = %(id)s
           ), booked as (
               insert into cost_events (id, company_id, agent_id, run_id, provider, model, input_tokens, output_tokens,
                                        amount_usd, prices, estimated, platform, day, corrects, corrected_by)
               select gen_random_uuid(), company_id, agent_id, run_id, provider, model, 0, 0,
                      part.usd, '{}', part.estimated, platform, day, id, %(by)s
               from e, (values (-%(before)s::numeric, %(first)s), (%(after)s::numeric, false)) part (usd, estimated)
           ), moved as (
               update balances b set spent = greatest(b.spent + %(change)s, 0),
                                     refused_at = case when %(change)s >= 0 then b.refused_at end
               from e, lateral (
                   select 'company', e.company_id, month_of(e.day)
                   union all select 'platform', e.company_id, month_of(e.day) where e.platform
                   union all select 'agent', e.agent_id, month_of(e.day)
                   union all select 'run', e.run_id, date '1970-01-01'
                   union all select 'issue', unnest(e.lineage), date '1970-01-01'
               ) l (scope, subject_id, period)
               where (b.subject_id, b.scope, b.period, b.company_id) = (l.subject_id, l.scope, l.period, e.company_id)
           ), summed as (
               update heartbeat_runs r set cost_usd = r.cost_usd + %(change)s from e where r.id = e.run_id
           )
           select i.slug from e join issues i on i.id = any (e.lineage)""",
        id=call.id,
        by=by.name,
        before=call.booked_usd,
        after=amount,
        change=amount - call.booked_usd,
        first=call.corrected_usd is None,
    )
    before, after = ({"event": call.id, "amountUSD": decimal(usd)} for usd in (call.booked_usd, amount))
    activity.log(tx, "company.cost_corrected", tx.company_id, by=by, before=before, after=after)
    return [row["slug"] for row in rows]
