"""Shares the gateway's memory out among the requests in flight. A request takes room before it uses it."""

import asyncio
from collections import Counter
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from aiohttp import web

from kubefirm.gateway.refusals import Refused

PROGRAM_MIB = 128
# A company gets this part of what the others leave, so some is always left for the next.
SHARE = 0.6
REPLY_SHARE = 0.8  # a reply is paid for, so it goes before new requests
PATIENCE = 5.0
REPLY_PATIENCE = 15.0
SEND_SECONDS = 60.0
# For each byte of JSON. One wide character makes all of its string four bytes a character.
NARROW, WIDE = 4, 8


def weight(data: bytes) -> int:
    """What JSON comes to as bytes, as objects, as bytes again and as rows of the transcript."""
    per_byte = NARROW if data.isascii() and b"\\u" not in data else WIDE
    return per_byte * len(data) + 600 * data.count(b"{") + 100 * data.count(b"[") + 80 * data.count(b",")


class Room:
    def __init__(self, memory_limit_mib: int) -> None:
        # Half of what the program leaves. The other half is for the copies made while one body is parsed.
        self.size, self.used = (memory_limit_mib - PROGRAM_MIB) * 2**20 // 2, 0
        self._of: Counter[UUID] = Counter()
        self._freed = asyncio.Event()

    def fits(self, company_id: UUID, amount: int, share: float) -> bool:
        own = self._of[company_id]
        return own + amount <= share * (self.size - self.used + own)

    async def wait(self, company_id: UUID, amount: int, share: float, patience: float) -> None:
        try:
            async with asyncio.timeout(patience):
                while not self.fits(company_id, amount, share):
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            message = "The gateway has no memory to spare for this company's requests. Try again."
            raise Refused(429, "NoRoom", message, retry_after=2) from None

    def add(self, company_id: UUID, amount: int) -> None:
        self.used += amount
        self._of[company_id] += amount
        if amount < 0:
            self._freed.set()


class Claim:
    """One request's room. It is given back when the last task that uses it ends, so after the answer is sent."""

    def __init__(self, request: web.Request, company_id: UUID) -> None:
        self._room, self._company_id, self._amount = request.app[ROOM], company_id, 0
        self._tasks: set[asyncio.Task[Any]] = set()
        _current.set(self)

    async def resize(self, amount: int, *, reply: bool = False) -> None:
        await self.take(amount - self._amount, reply=reply)

    async def take(self, amount: int, *, reply: bool = False) -> None:
        room, share = self._room, REPLY_SHARE if reply else SHARE
        if self._amount + amount > share * room.size:
            if reply:
                raise Refused(502, "ReplyTooLarge", "The reply would take too much memory. Ask for less at a time.")
            raise Refused(413, "RequestTooLarge", "The request would take too much memory. Send less at a time.")
        if amount > 0 and not room.fits(self._company_id, amount, share):
            await room.wait(self._company_id, amount, share, REPLY_PATIENCE if reply else PATIENCE)
        self._amount += amount
        room.add(self._company_id, amount)
        self.keep_for(asyncio.current_task())

    def keep_for(self, task: asyncio.Task[Any] | None) -> None:
        if task and task not in self._tasks:
            self._tasks.add(task)
            task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if not self._tasks:
            self._room.add(self._company_id, -self._amount)
            self._amount = 0


ROOM = web.AppKey("room", Room)
_current: ContextVar[Claim | None] = ContextVar("claim", default=None)


async def take_for_reply(amount: int) -> None:
    """Adds to the claim of the request that is being served, if there is one."""
    if claim := _current.get():
        await claim.take(amount, reply=True)


def keep_for(task: asyncio.Task[Any]) -> None:
    if claim := _current.get():
        claim.keep_for(task)


def hurry(request: web.Request, response: web.StreamResponse) -> web.StreamResponse:
    """The answer is ready. A client that does not take it is cut off, or it would keep its room for ever."""
    if (transport := request.transport) and (task := asyncio.current_task()):
        timer = asyncio.get_running_loop().call_later(SEND_SECONDS, transport.abort)

        def sent(_: object) -> None:
            timer.cancel()
            if isinstance(response, web.Response):
                response.body = None  # an idle connection keeps its last response

        task.add_done_callback(sent)
    return response
