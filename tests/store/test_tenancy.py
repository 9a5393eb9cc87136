"""No company sees, changes or points at another's rows. Tables come from the catalogue, so new ones are covered."""

from uuid import uuid4

import pytest
from psycopg import errors

from kubefirm.api.status import InboxItem
from kubefirm.rules.approvals.requests import new as new_approval
from kubefirm.rules.billing.retirements import ModelKey
from kubefirm.rules.knowledge.documents import Chunk, DocumentKey, ParsedDocument
from kubefirm.rules.notifications.messages import Notification
from kubefirm.store import outbox
from kubefirm.store.approvals import requests
from kubefirm.store.billing import hold_queues, ledger, model_checks
from kubefirm.store.knowledge import documents, memories
from kubefirm.store.work import comments, companies, mcp_sessions, runs, transcripts
from tests import builders
from tests.store.rows import settlement

TENANT_TABLES = """select c.relname::text as name from pg_class c join pg_attribute a on a.attrelid = c.oid
                   where c.relnamespace = 'public'::regnamespace and c.relkind in ('r', 'p', 'v', 'm')
                     and a.attname = 'company_id'"""
WRITABLE_COLUMNS = """select string_agg(quote_ident(attname), ', ') as columns from pg_attribute
                      where attrelid = %(table)s::regclass and attnum > 0 and attgenerated = '' and not attisdropped"""
FOREIGN_KEYS = """select conrelid::regclass::text as child, confrelid::regclass::text as parent, exists (
                      select from unnest(conkey, confkey) k (own, other)
                      join pg_attribute a on (a.attrelid, a.attnum) = (conrelid, own)
                      join pg_attribute b on (b.attrelid, b.attnum) = (confrelid, other)
                      where a.attname = 'company_id' and b.attname = 'company_id') as composite
                  from pg_constraint where contype = 'f'"""


@pytest.fixture
async def tables(controller):
    return {row["name"] for row in await controller.fetch(TENANT_TABLES)}


async def with_a_row_in_every_table(new_company):
    firm = await new_company(
        usage_plans=[{"name": "plan"}],
        notifications=[{"urlSecretRef": {"name": "slack", "key": "url"}}],
        routes=[builders.route(baseURL="http://models.example")],
    )
    run = await firm.start()
    spent = firm.hold(run, 1)
    await firm.post(spent, settlement(spent), firm.hold(run, 1))
    message = {"run_id": run.id, "digest": "d", "role": "user", "content": "Hello"}
    step = {"run_id": run.id, "key": "k", "type": "model", "name": "chat", "input": [], "output": [], "success": True}
    await transcripts.record(firm.gateway, firm.id, messages=[message], steps=[step])
    async with firm.controller.transaction(firm.id) as tx:
        await companies.list_models(tx, firm.company, now=builders.NOW)
        asked = new_approval("tool_call", {}, subject=("Issue", run.issue), target=None, by=run.agent, run_id=run.id)
        await requests.insert(tx, [asked])
        await comments.add(tx, run.issue_id, "Hello", by=runs.actor(run))
        await comments.receive(tx, "uid", [InboxItem(id="1", by="ada", verb="wake")])
        await memories.remember(tx, memories.Memory("Hello"), agent_id=run.agent_id, run_id=run.id)
        reading = ParsedDocument("text", "Hello", [Chunk("Hello", None, 1)], {})
        await documents.put(tx, DocumentKey("ingest", "hello.txt", None), "digest", reading, by=runs.actor(run))
        await hold_queues.put(tx, uuid4(), hold_queues.Limit("company", firm.id, "its budget"), since=tx.now)
        await model_checks.watch(tx, [ModelKey("local", "server", "small")])
        await mcp_sessions.save(
            tx, mcp_sessions.StoredSession(run.id, "ops", "f", "url", None, "v", "id"), replacing=None
        )
        await outbox.post(tx, [Notification("issue.failed", "key", "It failed.")])
        await tx.fetch(
            """insert into security_decisions (company_id, run_id, rule, stage, verdict, subject, explanation)
               values (%(company)s, %(run)s, 'rule', 'tool', 'flag', 'deploy', 'Why')""",
            run=run.id,
        )
    return firm


@pytest.mark.parametrize("user", ["store", "postgres"], ids=["owner", "superuser"])
async def test_every_table_shows_only_the_transactions_company(new_company, connect, tables, user):
    ours, _ = [await with_a_row_in_every_table(new_company) for _ in range(2)]
    confined = await connect(confined=True, user=user)
    queries = {table: f"select distinct company_id as id from {table}" for table in tables}
    queries["companies"] = "select id from companies"
    async with confined.transaction(ours.id) as tx:
        seen = {table: await tx.fetch(sql) for table, sql in queries.items()}
    assert seen == {table: [{"id": ours.id}] for table in queries}
    # With no company set, both on the connection that just had one and on one that never did.
    assert [table for table, sql in queries.items() for _ in range(2) if await confined.fetch(sql)] == []


async def test_no_table_takes_a_row_for_another_company(new_company, gateway, tables):
    ours, theirs = await new_company(), await with_a_row_in_every_table(new_company)
    for table in tables:
        ((row,), *_) = await theirs.select("to_jsonb(t)", f"{table} t")
        (own,) = await gateway.fetch(WRITABLE_COLUMNS, table=table)
        sql = f"""insert into {table} ({own["columns"]}) overriding system value
                  select {own["columns"]} from jsonb_populate_record(null::{table}, %(row)s)"""
        with pytest.raises(errors.InsufficientPrivilege):
            async with gateway.transaction(ours.id) as tx:
                await tx.fetch(sql, row=row)


async def test_another_companys_run_and_hold_are_out_of_reach(new_company, gateway):
    ours, theirs = await new_company(), await new_company()
    run = await theirs.start()
    hold = theirs.hold(run, 1)
    await theirs.post(hold)
    assert await ours.post(theirs.hold(run, 1), settlement(hold, billed=False)) == ["over", False]
    assert await ours.finish(run) is False
    async with gateway.transaction(ours.id) as tx:
        assert await runs.running(tx, run.id) is None
        assert ("agent", run.agent_id) not in await ledger.accounts(tx, agents=[run.agent_id])
        assert await tx.fetch("update issues set title = 'Taken' returning id") == []


@pytest.mark.parametrize(
    "sql", ["select * from installation", "drop table cost_events", "update companies set monthly_budget_usd = 1000"]
)
async def test_a_confined_connection_has_only_the_rights_that_it_needs(gateway, sql):
    with pytest.raises(errors.InsufficientPrivilege):
        await gateway.fetch(sql)


async def test_every_reference_includes_the_company(controller, tables):
    keys = await controller.fetch(FOREIGN_KEYS)
    assert {key["child"] for key in keys if key["parent"] == "companies"} == tables - {"activity_log"}
    assert {key["composite"] for key in keys if key["parent"] in tables} == {True}


async def test_a_row_cannot_point_into_another_company(new_company):
    ours, theirs = await new_company(), await new_company()
    await theirs.file("epic")
    ours.issues["epic"] = theirs.issues["epic"]
    with pytest.raises(errors.ForeignKeyViolation):
        await ours.file(parent="epic")
