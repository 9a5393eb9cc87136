"""Runs, and the trace of each: its brief, steps, messages, guardrail verdicts and output."""

import re
from typing import Any
from uuid import UUID

from kubefirm.api.status import RunStatus
from kubefirm.store.billing.corrections import CORRECTED_USD
from kubefirm.store.database import Transaction
from kubefirm.store.history import agents
from kubefirm.store.history.issues import CURRENT, IssueItemsQuery
from kubefirm.store.history.pages import Json, NoSuchObject, PagedQuery, Query, page, rows

_COLUMNS = """r.id, (select slug from agents where id = r.agent_id) as agent,
    (select slug from issues where id = r.issue_id) as issue, r.status, r.attempt, r.triggered_by, r.requested_by,
    r.agent_version as revision, r.job_name as job, r.created_at, r.started_at, r.completed_at, r.tokens_used as tokens,
    r.cost_usd, r.reason, r.error_message as message, r.wait"""

# A step is written when its call has ended. Until then, or if its gateway dies first, the ledger knows of the call.
_STEPS = f"""
    with events as (
        select e.*, {CORRECTED_USD} as corrected_usd from cost_events e where e.run_id = %(run)s and e.corrects is null
    )
    select coalesce(s.key, e.id::text) as id, s.sequence, coalesce(s.created_at, e.created_at) as created_at,
           coalesce(s.type, 'model') as type, coalesce(s.name, 'call') as name, coalesce(s.model, e.model) as model,
           coalesce(s.provider, e.provider) as provider,
           case when s.success then 'succeeded' when starts_with(s.key, 'refused-') then 'refused'
                when not s.success then 'failed' when e.reported then 'reported' when e.estimated then 'lost'
                else 'unrecorded' end as state,
           s.error, coalesce(s.input, '{{}}') as input, coalesce(s.output, '{{}}') as output,
           case when s.key is null and not (e.estimated or e.reported) then e.input_tokens
                else s.input_tokens end as input_tokens,
           case when s.key is null and not (e.estimated or e.reported) then e.output_tokens
                else s.output_tokens end as output_tokens,
           s.latency_ms, s.success, coalesce(e.corrected_usd, e.amount_usd) as cost_usd,
           e.estimated and e.corrected_usd is null as estimated, null::numeric as held_usd
    from (select * from steps where run_id = %(run)s) s full join events e on e.id::text = s.key
    union all
    select h.id::text, null, coalesce(h.taken_at, h.deadline), 'model', 'call', h.model, h.provider,
           case when h.ended_at is null then 'in_flight' else 'lost' end, null, '{{}}', '{{}}', null, null,
           null, null, null, null, h.amount_usd
    from holds h where h.company_id = %(company)s and h.run_id = %(run)s
      and not exists (select from steps s where (s.run_id, s.key) = (h.run_id, h.id::text))
    union all
    select 'waiting', null, clock(), 'model', 'call', null, null, 'waiting', r.wait ->> 'message', '{{}}', '{{}}',
           null, null, null, null, null, null, null
    from heartbeat_runs r where r.id = %(run)s and r.status = 'running' and r.wait is not null"""


class RunsQuery(PagedQuery, frozen=True):
    agent: str | None = None
    issue: str | None = None
    status: RunStatus | None = None


class RunQuery(Query, frozen=True):
    run: str  # its id or the start of that, its Job, or for the latest: ISSUE, issue/NAME or agent/NAME


class RunItemsQuery(PagedQuery, frozen=True):
    run: UUID


class StepsQuery(RunItemsQuery, frozen=True):
    since: int | None = None  # a step's sequence


class VerdictsQuery(PagedQuery, frozen=True):
    run: UUID | None = None


async def list_runs(tx: Transaction, query: RunsQuery) -> Json:
    return await page(
        tx,
        query,
        f"{_COLUMNS}, left(r.output_summary, 200) as summary",
        "heartbeat_runs r where r.company_id = %(company)s",
        key=("r.created_at", "r.id"),
        where={
            "agent": "r.agent_id = %(agent)s",
            "issue": f"r.issue_id = ({CURRENT})",
            "status": "r.status = %(status)s",
            "live": "r.completed_at is null",
        },
        agent=await agents.id_of(tx, query.agent),
        live=query.status in ("pending", "running"),
    )


async def _find(tx: Transaction, reference: str) -> UUID:
    kind, _, name = reference.rpartition("/")
    ways = {
        "issue": f"r.issue_id = ({CURRENT})",
        "job": "r.job_name = %(job)s",
        "run": "r.id between %(low)s and %(high)s",
        "agent": "r.agent_id = (select id from agents where company_id = %(company)s and slug = %(agent)s)",
    }
    parameters: dict[str, Any] = dict.fromkeys(ways, name)
    if re.fullmatch("[0-9a-f]{6,32}", digits := name.replace("-", "")):
        parameters |= {"low": UUID(digits.ljust(32, "0")), "high": UUID(digits.ljust(32, "f"))}
    else:
        del ways["run"]
    for way, condition in ways.items():
        if kind in ("", way):
            found = await tx.fetch(
                f"""select id from heartbeat_runs r where company_id = %(company)s and {condition}
                    order by created_at desc limit 2""",
                **parameters,
            )
            if way == "run" and len(found) > 1:
                raise NoSuchObject(f"The ids of several runs start with {name}. Give more of it; -o json has it whole.")
            if found:
                return UUID(str(found[0]["id"]))
    raise NoSuchObject(f"There has been no run of {reference} in {tx.namespace}.")


async def _one(tx: Transaction, query: RunQuery, columns: str) -> Json:
    sql = f"select {_COLUMNS}, {columns} from heartbeat_runs r where r.id = %(id)s"
    return (await rows(tx, sql, id=await _find(tx, query.run.lower())))[0]


async def get_run(tx: Transaction, query: RunQuery) -> Json:
    return await _one(
        tx, query, "r.output_summary as summary, r.budget_usd, r.conversation_id as conversation, r.brief"
    )


async def log(tx: Transaction, query: RunQuery) -> Json:
    return await _one(tx, query, "r.output_tail as log")


async def steps(tx: Transaction, query: StepsQuery) -> Json:
    """`input` and `output` are the digests of messages. A call that has no step of its own has no `sequence`."""
    return await page(
        tx,
        query,
        """id, sequence, created_at, type, name, model, provider, state, input, output, input_tokens, output_tokens,
           latency_ms, success, error, cost_usd, estimated, held_usd""",
        f"""(select *, coalesce(sequence, max(sequence) over (order by created_at), 0) as place
             from ({_STEPS}) every) s where true""",
        key=("s.place", "s.created_at", "s.id"),
        descending=False,
        where={"since": "s.sequence > %(since)s"},
    )


async def messages(tx: Transaction, query: RunItemsQuery) -> Json:
    return await page(
        tx,
        query,
        "sequence, created_at, digest, role, content, tool_calls, tool_call_id",
        "messages where run_id = %(run)s",
        key=("sequence",),
        descending=False,
        size="octet_length(content) + coalesce(octet_length(tool_calls::text), 0)",
    )


async def verdicts(tx: Transaction, query: VerdictsQuery) -> Json:
    return await page(
        tx,
        query,
        "id, created_at, run_id as run, rule, stage, verdict, subject, explanation",
        "security_decisions where company_id = %(company)s",
        key=("created_at", "id"),
        where={"run": "run_id = %(run)s"},
    )


async def conversations(tx: Transaction, query: IssueItemsQuery) -> Json:
    return await page(
        tx,
        query,
        """v.id, (select slug from agents where id = v.agent_id) as agent, v.last_activity_at, array(
               select id from heartbeat_runs where issue_id = v.issue_id and conversation_id = v.id order by created_at
           ) as runs""",
        f"conversations v where v.issue_id = ({CURRENT})",
        key=("v.id",),
    )
