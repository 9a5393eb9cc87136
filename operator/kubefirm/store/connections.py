"""Opens connections, and decides what counts as an outage. A read-only server is one, as during a failover."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import psycopg
from psycopg import AsyncConnection
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.rows import DictRow, dict_row

Connection = AsyncConnection[DictRow]
Unavailable = psycopg.OperationalError

_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "row_factory": dict_row,
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}


class ReadOnly(Unavailable):
    def __init__(self) -> None:
        super().__init__("the database is read-only")


def options(uri: str) -> dict[str, Any]:
    """Among several hosts, the primary is chosen. A single host is not filtered, so that callers fail at once."""
    given = conninfo_to_dict(uri)
    if "," in str(given.get("host", "")) and "target_session_attrs" not in given:
        return _OPTIONS | {"target_session_attrs": "read-write"}
    return _OPTIONS


def require_writable(connection: Connection) -> None:
    """Costs no round trip: the server reports both settings at the start, and with the first reply after a change."""
    status = connection.pgconn.parameter_status
    if b"on" in (status(b"in_hot_standby"), status(b"default_transaction_read_only")):
        raise ReadOnly


@contextmanager
def outages_as_unavailable(connection: Connection) -> Iterator[None]:
    """Refuses reads on a read-only server too. They may be stale, and what is done on them could not be recorded."""
    require_writable(connection)
    try:
        yield
    except ReadOnlySqlTransaction as error:
        raise ReadOnly from error
    except psycopg.Error as error:
        # The server ends a session with errors of many classes, as when it was idle in a transaction.
        if connection.broken and not isinstance(error, Unavailable):
            raise Unavailable(str(error)) from error
        raise


@asynccontextmanager
async def connect(uri: str) -> AsyncIterator[Connection]:
    """A connection outside the pool."""
    async with await AsyncConnection.connect(uri, **options(uri)) as connection:
        with outages_as_unavailable(connection):
            yield connection


async def ping(connection: Connection) -> None:
    """An idle connection learns in no other way that its server was demoted."""
    await connection.execute("select")
    require_writable(connection)
