"""Calls that wait for money which other calls hold. They go in the order in which they came, on every replica."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.metering.attempt import Recipient
from kubefirm.rules.billing.budgets import HELD
from kubefirm.rules.tokens import Bearer
from kubefirm.rules.waits import Wait
from kubefirm.store.billing import hold_queues
from kubefirm.store.billing.hold_queues import Limit
from kubefirm.store.database import Database, Unavailable
from kubefirm.store.work import runs

POLL_SECONDS = 0.25  # how often the first call of a queue looks for money that other replicas have freed
RENEW_SECONDS = hold_queues.LEASE.total_seconds() / 3
SHOW_AFTER_SECONDS = 1.0  # a shorter wait is not worth a change of status


@dataclass
class _Queue:
    """Only its first call asks the ledger, so a long queue costs no more than a short one."""

    limit: Limit
    id: UUID = field(default_factory=uuid4)
    first: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0


class HoldQueues:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._queues: WeakValueDictionary[Limit, _Queue] = WeakValueDictionary()
        self._freed: WeakValueDictionary[UUID, asyncio.Event] = WeakValueDictionary()

    def queue(self, limit: Limit) -> _Queue:
        return self._queues.setdefault(limit, _Queue(limit))

    def money_freed(self, company_id: UUID) -> None:
        if freed := self._freed.pop(company_id, None):
            freed.set()

    async def wait_for_money(self, company_id: UUID) -> None:
        freed = self._freed.setdefault(company_id, asyncio.Event())
        with suppress(TimeoutError):
            await asyncio.wait_for(freed.wait(), POLL_SECONDS)


class Place:
    """One call's place in line. It ends with `leave`."""

    def __init__(self, queues: HoldQueues, payer: Bearer, recipient: Recipient, since: datetime) -> None:
        self._queues, self._payer, self._recipient, self.since = queues, payer, recipient, since
        self._queue: _Queue | None = None  # the one that it is first in
        self._renewed_at, self._shown = 0.0, False

    @property
    def queue_id(self) -> UUID | None:
        return self._queue.id if self._queue else None

    @property
    def seconds(self) -> float:
        return (datetime.now(UTC) - self.since).total_seconds()

    async def wait(self, limit: Limit) -> None:
        """Returns when it is worth asking for the hold again."""
        joins = self._queue is None or self._queue.limit != limit
        if joins:
            await self._leave_queue()
            await self._join(self._queues.queue(limit))
        if self._queue and (joins or time.monotonic() > self._renewed_at + RENEW_SECONDS):
            self._renewed_at = time.monotonic()
            async with self._queues.database.transaction(self._payer.company_id, lock=False) as tx:
                await hold_queues.put(tx, self._queue.id, limit, since=self.since)
        if not joins:
            await self._queues.wait_for_money(self._payer.company_id)
        await self._check(limit)

    async def _join(self, queue: _Queue) -> None:
        queue.length += 1
        turn = asyncio.create_task(queue.first.acquire())
        try:
            while not (await asyncio.wait([turn], timeout=SHOW_AFTER_SECONDS))[0]:
                await self._check(queue.limit)
        finally:
            if turn.cancel():
                queue.length -= 1
            else:
                self._queue = queue

    async def _check(self, limit: Limit) -> None:
        if self._recipient.disconnected:
            raise HttpError(499, "ClientGone", "The client disconnected while its call waited for money.")
        if not self._shown and self.seconds >= SHOW_AFTER_SECONDS:
            self._shown = True
            message = f"A model call waits its turn, because other calls hold what is left of {limit.title}."
            await self._show(Wait(reason=HELD, message=message))

    async def leave(self) -> None:
        """A run whose client gave up still shows the wait, so that its failure uses no attempt."""
        await self._leave_queue()
        if self._shown and not self._recipient.disconnected:
            await self._show(None)

    async def _leave_queue(self) -> None:
        queue, self._queue = self._queue, None
        if queue is None:
            return
        queue.length -= 1
        try:
            if not queue.length:  # otherwise the next call takes the row over, so that no new call slips in between
                with suppress(Unavailable):
                    async with self._queues.database.transaction(self._payer.company_id, lock=False) as tx:
                        await hold_queues.remove(tx, queue.id)
        finally:
            queue.first.release()

    async def _show(self, wait: Wait | None) -> None:
        with suppress(Unavailable):
            async with self._queues.database.transaction(self._payer.company_id) as tx:
                await runs.set_call_wait(tx, self._payer.run_id, wait)
