"""Work that outlives its request, and that a gateway finishes before it exits."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from kubefirm import tasks
from kubefirm.store.database import Unavailable

logger = logging.getLogger(__name__)

T = TypeVar("T")
PAUSE_SECONDS = 1.0
RETRY_SECONDS = 2 * 3600.0  # well past the longest hold
RETRY_SECONDS_WHEN_STOPPING = 120.0  # enough for a restart of Postgres

_owner: ContextVar["BackgroundTasks | None"] = ContextVar("owner of the background task", default=None)


class BackgroundTasks:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self.stopping_since = math.inf

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        context = copy_context()
        context.run(_owner.set, self)
        return self.track(asyncio.create_task(work, context=context))

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        tasks.report(task)

    def track(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        self._tasks.add(task)
        task.add_done_callback(self._done)
        return task

    async def finish(self) -> None:
        self.stopping_since = time.monotonic()
        while self._tasks:
            await asyncio.wait(self._tasks)


async def retry(write: Callable[[], Awaitable[object]], *, what: str) -> bool:
    """Retries an idempotent write through an outage of Postgres. False if it gave up.

    In a task of BackgroundTasks, it gives up sooner once the gateway is stopping.
    """
    began, owner = time.monotonic(), _owner.get()
    while True:
        try:
            await write()
        except Unavailable:
            stopping_since = owner.stopping_since if owner else math.inf
            deadline = min(began + RETRY_SECONDS, stopping_since + RETRY_SECONDS_WHEN_STOPPING)
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(PAUSE_SECONDS)
        else:
            return True
    logger.error("gave up on %s: the database stayed unavailable", what)
    return False
