"""Runs the work that waits in Postgres for any gateway, because only a gateway may read the Secrets that it needs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from uuid import UUID

from kubefirm import tasks
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.store import outstanding
from kubefirm.store.database import OUTBOX, Database, Unavailable

logger = logging.getLogger(__name__)

Handler = Callable[[UUID], Awaitable[None]]  # does all that is due of one kind, for one company

POLL_SECONDS = 30.0
# Work that is still due after its handler has run, as with a server that is down, waits this long.
PAUSE_SECONDS = 1.0


class OutboxWorker:
    """Replicas race for the same work, so each handler must claim its rows before it acts on them."""

    def __init__(self, database: Database, background: BackgroundTasks, handlers: Mapping[str, Handler]) -> None:
        self._database, self._background, self._handlers = database, background, handlers
        self._in_progress: set[tuple[UUID, str]] = set()
        self._wake = asyncio.Event()

    async def run(self) -> None:
        """Ends only when cancelled, or on a fault. The gateway's probes fail from then on."""
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._listen())
                loops.create_task(self._work())
        except Exception:
            logger.exception("the outbox worker has died")

    async def _listen(self) -> None:
        async for _ in self._database.listen(OUTBOX):
            self._wake.set()

    async def _work(self) -> None:
        while True:
            self._wake.clear()
            soonest = POLL_SECONDS
            try:
                for company_id, kind, seconds in await outstanding.gateway_work(self._database):
                    if seconds > 0:
                        soonest = min(soonest, seconds)
                    elif kind in self._handlers and (company_id, kind) not in self._in_progress:
                        self._in_progress.add((company_id, kind))
                        self._background.start(self._handle(company_id, kind))
            except Unavailable:
                soonest = PAUSE_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), soonest)

    async def _handle(self, company_id: UUID, kind: str) -> None:
        try:
            await self._handlers[kind](company_id)
        except Exception as error:
            tasks.log_retry(logger, f"{kind} work of company {company_id}", error)
        finally:
            self._in_progress.discard((company_id, kind))
            asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._wake.set)
