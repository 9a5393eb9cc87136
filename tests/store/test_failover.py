"""A database that is read-only or failing over is unavailable, and is used again as soon as it is back."""

import asyncio
from contextlib import aclosing, suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from kubefirm.store import connections, leadership
from kubefirm.store.database import Database, Unavailable
from kubefirm.store.migrate import migrate
from tests.gateway.harness import until

WRITE = "create temporary table if not exists scratch ()"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("kubefirm.store.database.RECONNECT_SECONDS", 0.05)
    monkeypatch.setattr("kubefirm.store.database.PING_SECONDS", 0.05)
    monkeypatch.setattr(leadership, "POLL_SECONDS", 0.05)


@pytest.fixture
def alter_database(postgres_uri, database_uri):
    """It affects new sessions only, like an address that now leads to another server."""
    with psycopg.connect(postgres_uri, autocommit=True) as admin:
        yield lambda change: admin.execute(f"alter database {conninfo_to_dict(database_uri)['dbname']} {change}")


async def until_it_writes(database):
    async def writes():
        with suppress(Unavailable):
            return await database.fetch(WRITE) == []

    await until(writes)


async def test_a_demoted_server_is_unavailable_for_writes_and_then_for_reads(gateway, new_company, read_only):
    firm = await new_company()

    with read_only():
        with pytest.raises(Unavailable, match="read-only"):
            await firm.hire()
        with pytest.raises(Unavailable, match="read-only"):
            await firm.controller.fetch("select 1")

    await until_it_writes(firm.controller)


async def test_connections_to_a_demoted_server_are_replaced(database_uri, alter_database):
    alter_database("set default_transaction_read_only = on")
    async with Database(database_uri, confined=False) as database:
        with pytest.raises(Unavailable):
            await database.fetch(WRITE)

        alter_database("reset default_transaction_read_only")

        await until_it_writes(database)


async def test_the_pool_keeps_reconnecting_for_a_caller_that_waits(database_uri, alter_database, caplog):
    async with Database(database_uri, confined=False) as database:
        alter_database("allow_connections false")
        with pytest.raises(Unavailable):
            await database.fetch("select pg_terminate_backend(pg_backend_pid())")
        waiting = asyncio.create_task(database.fetch("select 1 as one"))
        await until(lambda: caplog.text.count("error connecting") > 20)

        alter_database("allow_connections true")

        assert await waiting == [{"one": 1}]


async def test_a_session_that_the_server_has_ended_is_an_outage_but_a_bad_query_is_not(
    gateway, controller, new_company
):
    firm = await new_company()

    async def idle_too_long():
        async with gateway.transaction(firm.id) as tx:
            pid = tx.connection.info.backend_pid

            async def ended():
                return not await controller.fetch("select pid from pg_stat_activity where pid = %(pid)s", pid=pid)

            await tx.fetch("set idle_in_transaction_session_timeout = 1")
            await until(ended)
            await tx.fetch("select 1")

    with pytest.raises(Unavailable):
        await idle_too_long()
    with pytest.raises(psycopg.errors.DivisionByZero):
        await gateway.fetch("select 1 / 0")


async def test_migrations_wait_for_a_writable_server(database_uri, read_only):
    with read_only(), pytest.raises(Unavailable):
        await migrate(database_uri)
    assert await migrate(database_uri)


async def test_a_demotion_during_a_migration_is_not_a_failed_migration(database_uri, tmp_path):
    (tmp_path / "0001_first.sql").write_text("set transaction read only; create table first ();")
    with pytest.raises(Unavailable):
        await migrate(database_uri, tmp_path)


async def test_nobody_leads_on_a_demoted_server(database_uri, read_only, caplog):
    async with aclosing(leadership.campaign(database_uri, "cluster")) as campaign:
        assert await anext(campaign)
        with read_only():
            verdict = asyncio.ensure_future(anext(campaign))
            await until(lambda: caplog.text.count("cannot tell who leads") > 1 or verdict.done())
            assert not verdict.done()
        assert await verdict


async def test_a_listener_leaves_a_demoted_server_and_says_that_it_may_have_missed_something(
    database_uri, read_only, caplog
):
    async with Database(database_uri, confined=False) as database, aclosing(database.listen("news")) as notifications:
        assert await anext(notifications) is None
        with read_only():
            gap = asyncio.ensure_future(anext(notifications))
            await until(lambda: "read-only" in caplog.text)
        assert await gap is None
        await database.fetch("notify news, 'back'")
        assert (await anext(notifications)).payload == "back"


def test_the_primary_is_chosen_among_several_hosts(database_uri):
    several = make_conninfo(database_uri, host="a,b")
    assert connections.options(several)["target_session_attrs"] == "read-write"
    for uri in (database_uri, make_conninfo(several, target_session_attrs="primary")):
        assert "target_session_attrs" not in connections.options(uri)
