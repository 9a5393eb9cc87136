"""Lets requests that arrive together share one round trip. One that somebody waits for is sent at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from uuid import UUID

from kubefirm.store.database import Unavailable

Entry = TypeVar("Entry")
Answer = TypeVar("Answer")
MOST = 100


@dataclass(slots=True)
class _Line(Generic[Entry, Answer]):
    sender: asyncio.Task[None]  # the loop keeps only a weak reference
    waiting: list[tuple[Entry, asyncio.Future[Answer]]] = field(default_factory=list)
    latest: asyncio.Future[Answer] | None = None
    due: asyncio.Event = field(default_factory=asyncio.Event)


class Batches(Generic[Entry, Answer]):
    """A company has one batch under way at a time. It could not use more: each takes the company's lock."""

    def __init__(
        self, send: Callable[[UUID, Sequence[Entry]], Awaitable[Sequence[Answer]]], *, linger: float = 0
    ) -> None:
        self._send, self._linger = send, linger
        self._lines: dict[UUID, _Line[Entry, Answer]] = {}

    def submit(self, company_id: UUID, entry: Entry, *, urgent: bool = True) -> asyncio.Future[Answer]:
        """What is not urgent leaves with the next entry that is, or after `linger` seconds."""
        if (line := self._lines.get(company_id)) is None:
            line = self._lines[company_id] = _Line(asyncio.create_task(self._drain(company_id)))
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        line.waiting.append((entry, answer))
        line.latest = answer
        if urgent:
            line.due.set()
        return answer

    def latest(self, company_id: UUID) -> asyncio.Future[Answer] | None:
        """The answer that comes last of those that the company still waits for."""
        return line.latest if (line := self._lines.get(company_id)) else None

    async def _drain(self, company_id: UUID) -> None:
        line = self._lines[company_id]
        while line.waiting:
            if not line.due.is_set():
                timer = asyncio.get_running_loop().call_later(self._linger, line.due.set)
                await line.due.wait()
                timer.cancel()
            batch, line.waiting = line.waiting[:MOST], line.waiting[MOST:]
            if not line.waiting:
                line.due.clear()
            await self._deliver(company_id, batch)
        del self._lines[company_id]

    async def _deliver(self, company_id: UUID, batch: list[tuple[Entry, asyncio.Future[Answer]]]) -> None:
        try:
            answers = await self._send(company_id, [entry for entry, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, Unavailable):
                # It was rolled back for one entry's fault, which must not cost the others their settlements.
                for one in batch:
                    await self._deliver(company_id, [one])
                return
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
