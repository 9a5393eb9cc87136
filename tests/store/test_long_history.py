"""No read may go through a company's whole history to find a page of it."""

from contextlib import suppress

import psycopg
import pytest

from kubefirm.store.history import agents, audit, company, costs, issues, knowledge, pages, runs
from kubefirm.store.history.pages import PagedQuery, Query
from kubefirm.store.migrate import migrate
from testkit.history import YEAR
from tests.store.conftest import MOVABLE_CLOCK

AGENTS, RUNS = 10, 6000
# An action that is common only in other companies, one key that is written at every run, and a verdict on each.
MORE = """
    insert into activity_log (company_id, actor_type, actor_id, actor_name, action, entity_type, entity_id)
    select id, 'system', id, 'controller', 'company.created', 'company', id
    from (select gen_random_uuid() as id from generate_series(1, 10000)) others;
    insert into memories (company_id, agent_id, run_id, type, key, content, importance, created_at, superseded_at,
                          text, digest)
    select company_id, agent_id, id, 'scratchpad', 'progress', '1', 1, created_at, completed_at, '', ''
    from heartbeat_runs where job_name like 'past-%';
    insert into security_decisions (company_id, run_id, rule, stage, verdict, subject, explanation, created_at)
    select company_id, id, 'secrets', 'input', 'flag', '', '', created_at
    from heartbeat_runs where job_name like 'past-%'"""
ROWS_READ = """select coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0) as count from pg_class
               where relnamespace = 'public'::regnamespace"""
READS = [
    (company.overview, Query, [{}]),
    (agents.list_agents, PagedQuery, [{}]),
    (costs.totals, costs.CostsQuery, [{"by": by} for by in ("agent", "model", "issue", "day")]),
    (costs.calls, costs.CallsQuery, [{}]),
    (issues.get_issue, issues.IssueQuery, [{"issue": "past-5000"}]),
    (
        issues.list_issues,
        issues.IssuesQuery,
        [
            {"deleted": deleted} | only
            for deleted in (False, True)
            for only in ({}, {"phase": "completed"}, {"phase": "blocked"}, {"agent": "idle"}, {"parent": "past-1"})
        ]
        + [{"stuck": True}, {"stuck": True, "deleted": True}],
    ),
    (
        runs.list_runs,
        runs.RunsQuery,
        [{}, {"issue": "past-5000"}]
        + [{"agent": agent} for agent in ("agent-1", "idle")]
        + [{"status": status} for status in ("running", "completed", "failed", "dry_run")]
        + [{"agent": "agent-1", "status": "dry_run"}, {"agent": "idle", "status": "completed"}],
    ),
    (runs.get_run, runs.RunQuery, [{"run": name} for name in ("past-5000", "agent-1", "job/past-9", "idle")]),
    (runs.verdicts, runs.VerdictsQuery, [{}]),
    (
        audit.activity,
        audit.ActivityQuery,
        [{}, {"name": "past-5000"}, {"kind": "Company", "name": "acme"}, {"kind": "Agent", "name": "idle"}]
        + [{"actor": actor} for actor in ("agent-1", "nobody")]
        + [{"action": action} for action in ("issue.", "company.", "approval.", "issue.commented")]
        + [{"actor": "agent-1", "action": "company."}],
    ),
    (
        audit.approvals,
        audit.ApprovalsQuery,
        [{}, {"kind": "Issue", "name": "past-5000"}, {"kind": "Company", "name": "acme"}, {"request": "0"}]
        + [{"status": status} for status in ("pending", "approved", "expired")],
    ),
    (
        knowledge.memories,
        knowledge.MemoriesQuery,
        [{}, {"agent": "agent-1"}, {"key": "other"}, {"history": True}, {"history": True, "agent": "idle"}],
    ),
]


@pytest.fixture
async def store_uri(database_uri):
    """A database of its own, since the planner goes by all that is in one."""
    await migrate(database_uri)
    with psycopg.connect(database_uri) as owner:
        owner.execute(MOVABLE_CLOCK)
    return database_uri


async def test_a_page_reads_a_small_part_of_a_year(new_company, set_clock, store_uri):
    await set_clock("2030-03-02T12:00Z")  # costs reads its month, so let that be short
    firm = await new_company()
    for name in ("idle", *(f"agent-{n}" for n in range(AGENTS))):
        await firm.hire(name)
    await firm.start()
    with psycopg.connect(store_uri, autocommit=True) as owner:
        owner.execute(YEAR._replace(runs=RUNS, agents=AGENTS, models=3).sql(firm.company.namespace, 1, RUNS))
        owner.execute(MORE)
        owner.execute("vacuum analyze")

    counts = {}
    for query, model, cases in READS:
        limit = {"limit": 10} if issubclass(model, PagedQuery) else {}
        async with pages.read_only(firm.gateway, firm.id) as tx:
            for fields in cases:
                before = await tx.fetch(ROWS_READ)
                with suppress(pages.NoSuchObject):
                    await query(tx, model(**fields, **limit))
                after = await tx.fetch(ROWS_READ)
                counts[f"{model.__name__} {query.__name__} {fields}"] = after[0]["count"] - before[0]["count"]
    assert {read: count for read, count in counts.items() if count >= RUNS / 12} == {}
