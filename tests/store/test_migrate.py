"""Migrations run once, whole or not at all, and a database that cannot be used safely is refused."""

import asyncio
import shutil

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from kubefirm.store import outbox
from kubefirm.store.approvals import requests
from kubefirm.store.database import Database
from kubefirm.store.migrate import BREAKING, MIGRATIONS, UnusableDatabase, migrate
from kubefirm.store.work import companies
from tests.store.rows import Firm


@pytest.fixture
def release(tmp_path):
    return shutil.copytree(MIGRATIONS, tmp_path / "migrations")


def ask(uri, sql):
    with psycopg.connect(uri) as connection:
        return connection.execute(sql).fetchone()[0]


async def test_without_pgvector_it_says_what_a_superuser_must_run(postgres_uri, database_uri):
    name = psycopg.conninfo.conninfo_to_dict(database_uri)["dbname"]
    with psycopg.connect(postgres_uri, dbname=name, autocommit=True) as admin:
        admin.execute("drop extension vector")
        with pytest.raises(UnusableDatabase, match=f"superuser, run this in database {name}: CREATE EXTENSION vector;"):
            await migrate(database_uri)
        admin.execute("create extension vector")
    assert await migrate(database_uri)


async def test_replicas_that_start_together_agree(database_uri):
    (key,) = set(await asyncio.gather(*(migrate(database_uri) for _ in range(4))))
    assert len(key) == 32
    assert ask(database_uri, "select count(*) from schema_migrations") == len(list(MIGRATIONS.glob("*.sql")))


async def test_an_edited_migration_is_refused_but_a_windows_checkout_is_not(database_uri, release):
    key = await migrate(database_uri)
    for path in release.iterdir():
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert await migrate(database_uri, release) == key
    first = min(release.iterdir())
    first.write_bytes(first.read_bytes() + b"select 1;")
    with pytest.raises(UnusableDatabase, match=first.stem):
        await migrate(database_uri, release)


async def test_an_old_replica_goes_on_until_a_migration_says_that_it_cannot(database_uri, release):
    (release / "9001_more.sql").write_text("alter table issues add column note text default '100%';")
    assert await migrate(database_uri, release) == await migrate(database_uri)
    (release / "9002_less.sql").write_text(f"{BREAKING}\nalter table issues drop column note;")
    await migrate(database_uri, release)
    with pytest.raises(UnusableDatabase, match="9002_less"):
        await migrate(database_uri)


async def test_the_statements_that_an_old_replica_has_prepared_outlive_new_columns(database_uri, release):
    await migrate(database_uri)
    async with Database(database_uri, confined=False, size=2) as database:
        firm = await Firm(database, database).declare()
        await firm.hire()
        await firm.file()
        run = await firm.start()

        async def read():
            async with database.transaction(firm.id) as tx:
                asked = (
                    await requests.open_for(tx, "Issue", ["task"]),
                    await requests.undelivered(tx, run, "", {}),
                )
                return await companies.load(tx), await outbox.claim(tx), asked

        before = [await read() for _ in range(20)]  # psycopg prepares what a connection has run five times
        tables = ask(database_uri, "select array_agg(tablename::text) from pg_tables where schemaname = 'public'")
        (release / "9001_more.sql").write_text("".join(f"alter table {name} add colour text;" for name in tables))
        await migrate(database_uri, release)
        assert await read() == before[-1]


async def test_the_providers_of_an_earlier_release_count_as_approved(database_uri, release):
    for path in release.iterdir():
        if path.name >= "0008":
            path.unlink()
    await migrate(database_uri, release)
    price = {"model": "small", "inputPerMillionUSD": 0.25, "outputPerMillionUSD": 2}
    async with Database(database_uri, confined=False, size=2) as database:
        firm = await Firm(database, database).declare(providers=[{"name": "own", "api": "openai", "prices": [price]}])
        await migrate(database_uri)
        async with database.transaction(firm.id) as tx:
            company = await companies.load(tx)

    assert company.terms.approved == company.terms.declared == {"providers": company.spec.to_json()["providers"]}


async def test_a_failed_migration_leaves_nothing_and_can_be_mended(database_uri, release):
    (release / "9001_more.sql").write_text("create table half (); select 1 / 0;")
    with pytest.raises(UnusableDatabase, match=r"9001_more.*division by zero"):
        await migrate(database_uri, release)
    assert ask(database_uri, "select to_regclass('half') is null and to_regclass('companies') is not null")
    (release / "9001_more.sql").write_text("create table half ();")
    await migrate(database_uri, release)
    assert ask(database_uri, "select max(name) from schema_migrations") == "9001_more"


async def test_a_role_that_does_not_own_the_database_is_told_so(database_uri):
    with pytest.raises(UnusableDatabase, match="must own database postgres"):
        await migrate(make_conninfo(database_uri, dbname="postgres"))
