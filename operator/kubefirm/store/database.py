"""Connections, and the transaction in which one company's rows are read and changed."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, LiteralString, Self, TypeVar, cast
from uuid import UUID
from weakref import WeakValueDictionary

import orjson
from psycopg import Notify
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb, set_json_dumps, set_json_loads
from psycopg.types.string import StrDumperUnknown
from psycopg_pool import AsyncConnectionPool, PoolTimeout
from pydantic import BaseModel, TypeAdapter

from kubefirm import locks
from kubefirm.rules.text import without_nul
from kubefirm.store import connections
from kubefirm.store.connections import Connection, ReadOnly

logger = logging.getLogger(__name__)

Row = TypeVar("Row")
Unavailable = connections.Unavailable

POOL_TIMEOUT_SECONDS = 10
RECONNECT_SECONDS = 1.0
PING_SECONDS = 5.0  # of a connection that only listens
CONNECTIONS_PER_COMPANY = 3
# NOTIFY channels: two to the controller, and one to the gateways.
CHANGES, REFRESHES = "kubefirm", "kubefirm_figures"
OUTBOX = "kubefirm_errands"


class _Text(StrDumperUnknown):
    """Postgres cannot store NUL, and text from users and models may have it."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "\ufffd"))


def _dump_json(value: Any) -> bytes:
    return without_nul(orjson.dumps(value, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if isinstance(value, Decimal):
        return f"{value:f}"
    raise TypeError(type(value))


_validator: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def parse(row_type: type[Row], row: dict[str, Any]) -> Row:
    """`row_type` is a dataclass or a pydantic model."""
    return cast(Row, _validator(row_type).validate_python(row))


def columns(row_type: Any) -> str:
    """Use this in place of `*`, which breaks prepared statements when a later release adds a column."""
    names = row_type.model_fields if issubclass(row_type, BaseModel) else [item.name for item in fields(row_type)]
    return ", ".join(names)


@dataclass
class Transaction:
    """Every query can use `%(company)s`. Dicts and models among their parameters become jsonb."""

    connection: Connection
    company_id: UUID
    namespace: str
    now: datetime
    today: date
    activity: list[dict[str, Any]] = field(default_factory=list)
    hints: set[tuple[str, str, str]] = field(default_factory=set)  # a channel, a kind and a name
    notifies_gateways: bool = False
    after_commit: list[Callable[[], None]] = field(default_factory=list)  # called once it has committed

    async def fetch(self, sql: LiteralString, **parameters: Any) -> list[DictRow]:
        return await _fetch(self.connection, sql, {"company": self.company_id, **parameters})

    async def load(self, row_type: type[Row], sql: LiteralString, **parameters: Any) -> list[Row]:
        return [parse(row_type, row) for row in await self.fetch(sql, **parameters)]

    async def each(self, sql: LiteralString, rows: list[Any]) -> list[DictRow]:
        """Runs a statement once for many rows, which it reads from the jsonb array `%(rows)s`."""
        return await self.fetch(sql, rows=Jsonb(rows)) if rows else []

    def notify_controller(self, kind: str, name: str) -> None:
        """Once this commits, the controller looks at that object or run again."""
        self.hints.add((CHANGES, kind, name))

    def refresh(self, kind: str, name: str) -> None:
        """The same, but debounced: for a change that only shows in status."""
        self.hints.add((REFRESHES, kind, name))

    def notify_gateways(self) -> None:
        """Once this commits, they look for work that is due."""
        self.notifies_gateways = True

    async def _flush(self) -> None:
        if self.notifies_gateways:
            await self.fetch(f"notify {OUTBOX}")
        await self.each(
            """insert into activity_log
                   (company_id, actor_type, actor_id, actor_name, action, entity_type, entity_id, before, after)
               select %(company)s, actor_type, actor_id, actor_name, action, entity_type, entity_id, before, after
               from jsonb_populate_recordset(null::activity_log, %(rows)s)""",
            self.activity,
        )
        await self.each(
            "select pg_notify(hint ->> 0, hint ->> 1) from jsonb_array_elements(%(rows)s) hint",
            [(channel, f"{self.namespace} {kind} {name}") for channel, kind, name in self.hints],
        )


async def _fetch(connection: Connection, sql: LiteralString, parameters: dict[str, Any]) -> list[DictRow]:
    adapted = {key: Jsonb(value) if isinstance(value, dict | BaseModel) else value for key, value in parameters.items()}
    cursor = await connection.execute(sql, adapted)
    return await cursor.fetchall() if cursor.rownumber is not None else []


class Database:
    def __init__(self, uri: str, *, confined: bool, size: int = 10, name: str | None = None) -> None:
        """A `confined` pool is under row-level security: it sees no rows but those of a transaction's company."""
        self.uri = uri
        self._confined = confined
        self._shares: WeakValueDictionary[UUID, asyncio.Semaphore] = WeakValueDictionary()
        self._read_only, self._drained_at = False, -math.inf
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            uri,
            kwargs=connections.options(uri) | ({"application_name": name} if name else {}),
            configure=self._configure,
            min_size=2,
            max_size=size,
            timeout=POOL_TIMEOUT_SECONDS,
            # The pool's own backoff grows to minutes, which would prolong an outage. This starts it afresh.
            reconnect_timeout=RECONNECT_SECONDS,
            reconnect_failed=AsyncConnectionPool.check,
            open=False,
        )

    async def __aenter__(self) -> Self:
        await self._pool.open(wait=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def _configure(self, connection: Connection) -> None:
        connection.adapters.register_dumper(str, _Text)
        set_json_dumps(_dump_json, connection)
        set_json_loads(orjson.loads, connection)
        # A process that freezes while it holds a company's lock must not stop that company for long.
        await connection.execute(
            "set idle_in_transaction_session_timeout = '20s'; set timezone = 'UTC'; set jit = off"
            + ("; set role pg_database_owner" if self._confined else "")
        )

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        # The address may lead to a new primary by now. Until it does, callers fail without each reconnecting.
        if self._read_only and time.monotonic() - self._drained_at > RECONNECT_SECONDS:
            await self._replace_connections()
        async with self._pool.connection() as connection:
            try:
                with connections.outages_as_unavailable(connection):
                    yield connection
            except ReadOnly:
                self._read_only = True
                raise
            finally:
                if connection.broken:  # the server went away, so the idle connections are dead too
                    await self._replace_connections()

    async def _replace_connections(self) -> None:
        self._read_only, self._drained_at = False, time.monotonic()
        await self._pool.drain()

    def _share_of(self, company_id: UUID) -> AbstractAsyncContextManager[None]:
        """Without this limit, a busy company could fill the pool with connections that wait for its lock."""
        share = self._shares.setdefault(company_id, asyncio.Semaphore(CONNECTIONS_PER_COMPANY))
        message = f"the company's other transactions took more than {POOL_TIMEOUT_SECONDS} seconds"
        return locks.acquired(share, seconds=POOL_TIMEOUT_SECONDS, error=lambda: PoolTimeout(message))

    async def fetch(self, sql: LiteralString, **parameters: Any) -> list[DictRow]:
        """One statement, in a transaction of its own."""
        async with self._connection() as connection:
            return await _fetch(connection, sql, parameters)

    @asynccontextmanager
    async def transaction(
        self, company_id: UUID, *, lock: bool = True, queue: bool = True
    ) -> AsyncIterator[Transaction]:
        """Whatever changes a company's work or money takes this lock first, so nothing can deadlock.

        It waits for the company's share of the connections, unless the caller has a limit of its own or cannot `queue`.
        """
        share = self._share_of(company_id) if queue else nullcontext()
        async with share, self._connection() as connection, connection.transaction():
            cursor = await connection.execute("select * from enter(%s, %s)", (company_id, lock))
            transaction = Transaction(connection, company_id, **(await cursor.fetchall())[0])
            yield transaction
            await transaction._flush()
        for call in transaction.after_commit:
            call()

    async def listen(self, *channels: LiteralString) -> AsyncIterator[Notify | None]:
        """Yields notifications without end, and None after each connect, since some may have been missed."""
        while True:
            try:
                async with connections.connect(self.uri) as connection:
                    await connection.execute("; ".join(f"listen {channel}" for channel in channels))
                    yield None
                    while True:
                        async for notification in connection.notifies(timeout=PING_SECONDS):
                            yield notification
                        await connections.ping(connection)
            except Unavailable as error:
                logger.warning("lost the database's notifications: %s", error)
                await asyncio.sleep(RECONNECT_SECONDS)
