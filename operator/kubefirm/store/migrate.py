"""Brings the database's schema up to date."""

import hashlib
import logging
from pathlib import Path

from psycopg import DatabaseError

from kubefirm.store.connections import Connection, Unavailable, connect, outages_as_unavailable

logger = logging.getLogger(__name__)

_LOCK = 0x6B75626566697266
_PACKAGE = Path(__file__).parent.parent
# The wheel carries migrations/ inside the package; a checkout has it at the top.
MIGRATIONS = next(path for path in (_PACKAGE / "migrations", _PACKAGE.parent.parent / "migrations") if path.is_dir())
# A migration with this line leaves a schema that earlier releases cannot use.
BREAKING = "-- kubefirm: breaking"


class UnusableDatabase(Exception):
    pass


async def migrate(uri: str, folder: Path = MIGRATIONS) -> bytes:
    """Applies what is new, one transaction a file, and returns the installation's signing key."""
    async with connect(uri) as connection:
        await _check_server(connection)
        await connection.execute("select pg_advisory_lock(%s)", (_LOCK,))
        applied = await _applied(connection)
        scripts = _read(folder)
        for name, (checksum, breaking) in applied.items():
            if name in scripts and checksum != _checksum(scripts[name]):
                raise UnusableDatabase(f"migration {name} has changed since it was applied to this database")
            if name not in scripts and breaking:
                raise UnusableDatabase(f"this database has migration {name}, and needs a later Kubefirm than this")
        for name, script in scripts.items():
            if name not in applied:
                await _apply(connection, name, script)
        cursor = await connection.execute("select signing_key from installation")
        return bytes((await cursor.fetchall())[0]["signing_key"])


async def _apply(connection: Connection, name: str, script: str) -> None:
    try:
        with outages_as_unavailable(connection):
            async with connection.transaction():
                await connection.execute(script.encode())
                await connection.execute(
                    "insert into schema_migrations (name, checksum, breaking) values (%s, %s, %s)",
                    (name, _checksum(script), BREAKING in script.splitlines()),
                )
    except Unavailable:
        raise
    except DatabaseError as error:
        raise UnusableDatabase(f"migration {name} failed, and was rolled back: {error}") from error
    logger.info("applied migration %s", name)


def _read(folder: Path) -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8-sig") for path in sorted(folder.glob("[0-9]*.sql"))}


def _checksum(script: str) -> str:
    return hashlib.sha256(script.encode()).hexdigest()


async def _check_server(connection: Connection) -> None:
    if connection.info.server_version < 150000:
        raise UnusableDatabase("Kubefirm needs PostgreSQL 15 or later")
    cursor = await connection.execute("select pg_has_role('pg_database_owner', 'member') as owns")
    if not (await cursor.fetchall())[0]["owns"]:
        raise UnusableDatabase(f"role {connection.info.user} must own database {connection.info.dbname}")


async def _applied(connection: Connection) -> dict[str, tuple[str, bool]]:
    cursor = await connection.execute("select to_regclass('schema_migrations') as found")
    if (await cursor.fetchall())[0]["found"] is None:
        return {}
    cursor = await connection.execute("select * from schema_migrations")
    return {row["name"]: (row["checksum"], row["breaking"]) for row in await cursor.fetchall()}
