"""Shares the gateway's memory among the requests in flight. A request reserves memory before it uses it."""

import asyncio
from collections import Counter
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from aiohttp import web

from kubefirm.gateway.http.errors import HttpError

BASELINE_MIB = 128  # what the process needs with no requests
# A company may use this part of what other companies leave free, so some is always left for the next one.
REQUEST_SHARE = 0.6
REPLY_SHARE = 0.8  # a reply is paid for, so it goes before new requests
REQUEST_TIMEOUT_SECONDS = 5.0
REPLY_TIMEOUT_SECONDS = 15.0
WRITE_TIMEOUT_SECONDS = 60.0
# Bytes of memory per byte of JSON. One wide character makes Python store its whole string at four bytes a character.
ASCII_FACTOR, UNICODE_FACTOR = 4, 8
_UNCOUNTED = bytes(set(range(256)) - set(b"{[,\\"))


def footprint(data: bytes) -> int:
    """The memory that JSON takes as bytes, as objects, as bytes again and as rows of the transcript."""
    marks = data.translate(None, _UNCOUNTED)  # one pass over a large body, in place of one for each mark
    is_ascii = data.isascii() and not (b"\\" in marks and b"\\u" in data)
    factor = ASCII_FACTOR if is_ascii else UNICODE_FACTOR
    return factor * len(data) + 600 * marks.count(b"{") + 100 * marks.count(b"[") + 80 * marks.count(b",")


class MemoryLimiter:
    def __init__(self, memory_limit_mib: int) -> None:
        # Half of the memory above the baseline. The other half is for the copies made while one body is parsed.
        self.size, self.used = (memory_limit_mib - BASELINE_MIB) * 2**20 // 2, 0
        self._used_by: Counter[UUID] = Counter()
        self._freed = asyncio.Event()

    def fits(self, company_id: UUID, amount: int, share: float) -> bool:
        own = self._used_by[company_id]
        return own + amount <= share * (self.size - self.used + own)

    async def wait(self, company_id: UUID, amount: int, share: float, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                while not self.fits(company_id, amount, share):
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            message = "The gateway has no free memory for this company's requests. Try again."
            raise HttpError(429, "NoRoom", message, retry_after=2) from None

    def add(self, company_id: UUID, amount: int) -> None:
        self.used += amount
        self._used_by[company_id] += amount
        if amount < 0:
            self._freed.set()


class Reservation:
    """One request's memory. It is released when the last task that uses it ends, so after the answer is sent."""

    def __init__(self, request: web.Request, company_id: UUID) -> None:
        self._limiter, self._company_id, self._amount = request.app[MEMORY_LIMITER], company_id, 0
        self._tasks: set[asyncio.Task[Any]] = set()
        _current.set(self)

    async def resize(self, amount: int) -> None:
        await self.reserve(amount - self._amount)

    async def reserve(self, amount: int, *, reply: bool = False) -> None:
        limiter, share = self._limiter, REPLY_SHARE if reply else REQUEST_SHARE
        if self._amount + amount > share * limiter.size:
            if reply:
                raise HttpError(502, "ReplyTooLarge", "The reply would take too much memory. Ask for less at a time.")
            raise HttpError(413, "RequestTooLarge", "The request would take too much memory. Send less at a time.")
        if amount > 0 and not limiter.fits(self._company_id, amount, share):
            seconds = REPLY_TIMEOUT_SECONDS if reply else REQUEST_TIMEOUT_SECONDS
            await limiter.wait(self._company_id, amount, share, seconds)
        self._amount += amount
        limiter.add(self._company_id, amount)
        self.keep_until_done(asyncio.current_task())

    def keep_until_done(self, task: asyncio.Task[Any] | None) -> None:
        if task and task not in self._tasks:
            self._tasks.add(task)
            task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if not self._tasks:
            self._limiter.add(self._company_id, -self._amount)
            self._amount = 0


MEMORY_LIMITER = web.AppKey("memory limiter", MemoryLimiter)
_current: ContextVar[Reservation | None] = ContextVar("reservation", default=None)


async def reserve_for_reply(amount: int) -> None:
    """Adds to the reservation of the request that is being served, if there is one."""
    if reservation := _current.get():
        await reservation.reserve(amount, reply=True)


def keep_until_done(task: asyncio.Task[Any]) -> None:
    if reservation := _current.get():
        reservation.keep_until_done(task)


def set_write_deadline(request: web.Request, response: web.StreamResponse) -> web.StreamResponse:
    """Cuts off a client that does not read its answer, or it would keep its memory for ever."""
    if (transport := request.transport) and (task := asyncio.current_task()):
        timer = asyncio.get_running_loop().call_later(WRITE_TIMEOUT_SECONDS, transport.abort)

        def on_done(_: object) -> None:
            timer.cancel()
            if isinstance(response, web.Response):
                response.body = None  # an idle connection keeps its last response

        task.add_done_callback(on_done)
    return response
